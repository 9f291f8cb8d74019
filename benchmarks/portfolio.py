"""What `emotune auto` reaches in its budget, and which of its candidates should come first."""

from collections import defaultdict

import numpy as np
from common import Bench, prepared, read_csv, row

from emotune.files import write_csv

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


def added_corpus(bench):
    """EmoTale with EmoDB added, from 10 clips of each class and from all. It tests a third of the speakers."""
    items, random = prepared(*bench.corpus("emotale"), "scenario=emotion")[1].items, np.random.default_rng(0)
    tested = sorted({item.speaker for item in items})[::3]
    test, train = ([item for item in items if (item.speaker in tested) == side] for side in (True, False))
    shuffled = [train[place] for place in random.permutation(len(train))]
    few = [
        item for label in sorted({i.label for i in train}) for item in [i for i in shuffled if i.label == label][:10]
    ]
    row("training clips", "best_speech", "auto", "auto with also=emodb")
    for own in (few, train):
        rows = [
            {"path": item.path, "label": item.label, "speaker": item.speaker, "split": split}
            for split, part in (("train", own), ("test", test))
            for item in part
        ]
        write_csv(table := bench.work / f"added_{len(own)}.csv", list(rows[0]), rows)
        common = str(table), "augment=[]", "robustness_clips=0", "report_figures=false"
        auto = *common, f"search.minutes={bench.options.minutes}"
        runs = (
            bench.scores(f"added_{len(own)}_recipe", *common, "experiment=best_speech"),
            bench.scores(f"added_{len(own)}_alone", *auto, command="auto"),
            bench.scores(
                f"added_{len(own)}", *auto, "also=emodb", f"also.emodb.path={bench.data / 'emodb'}", command="auto"
            ),
        )
        row(len(own), *(100 * run["test"]["uar"] for run in runs))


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
    Bench(__doc__, [budgets, added_corpus, ranking], minutes=10)
