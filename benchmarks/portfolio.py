"""What `emotune auto` reaches in its budget, and which of its candidates should come first."""

from collections import defaultdict

import numpy as np
from common import Bench, read_csv, row

CORPORA = "emodb", "ravdess", "emotale", "turev"


def budgets(bench):
    """From an empty cache, with the encoders already downloaded."""
    row("corpus", "minutes", "seconds taken", "UAR", "gain over the first trial", "features")
    for corpus in CORPORA:
        minutes = bench.options.minutes
        arguments = "emotune", "auto", bench.data / corpus, f"search.minutes={minutes}"
        run = bench.run(f"auto_{corpus}_{minutes}", *arguments, script="-m", cold=True)
        scores = 100 * run["test"]["uar"], 100 * run["search"]["gain"]
        row(corpus, minutes, round(run["wall"]), *scores, run["run"]["features"])


def ranking(bench):
    """Candidates by their mean validation UAR, and the loss on each corpus from choosing by the others alone."""
    scores = defaultdict(dict)
    for corpus in CORPORA:
        unlimited = str(bench.data / corpus), "search.minutes=null", "split=holdout", "augment=[]", "robustness_clips=0"
        for trial in read_csv(bench.scores(f"portfolio_{corpus}", *unlimited, command="auto")["folder"] / "trials.csv"):
            scores[f"{trial['family']}: {trial['candidate']}"][corpus] = 100 * float(trial["value"])
    names = [name for name, own in scores.items() if len(own) == len(CORPORA)]
    table = np.array([[scores[name][corpus] for corpus in CORPORA] for name in names])
    row("candidate", *CORPORA, "mean")
    for place in np.argsort(-table.mean(1)):
        row(names[place], *table[place].tolist(), float(table[place].mean()))
    picks = [np.delete(table, left_out, 1).mean(1).argmax() for left_out in range(len(CORPORA))]
    regrets = table.max(0) - table[picks, range(len(CORPORA))]
    row("regret, with that corpus left out", *regrets.tolist(), float(regrets.mean()))


if __name__ == "__main__":
    Bench(__doc__, [budgets, ranking], minutes=10)
