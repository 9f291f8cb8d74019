"""What tuning gains, how the winner is best chosen, how well each method does on EmoDB, and what racing costs."""

from functools import partial

import numpy as np
import optuna
import yaml
from common import Bench, mean, outside_trials, read_csv, row
from matplotlib.figure import Figure

from emotune.api.config import experiment_from, run_settings
from emotune.dataset.dataset import NO_ITEMS
from emotune.dataset.loading import load_dataset
from emotune.dataset.splits import Fold
from emotune.search.selection import best_supported, highest, near_best
from emotune.search.study import Trial
from emotune.search.worker import FINAL, Part

QUICK = "search.contender=1"
CORPORA = "emodb", "emotale", "turev", "ravdess"
BRIEF = "scenario=emotion", "robustness_clips=0", "report_figures=false"
RULES = {
    "the highest score": lambda *given: [highest(*given)],
    "evidence": lambda *given: [best_supported(*given)],
    **{f"the {count} near-best": partial(near_best, count=count) for count in (2, 4, 8)},
}


def table_three(bench, corpus):
    arguments = str(bench.data / corpus), *BRIEF, "search.trials=60"
    return bench.over_seeds(f"table_three_{corpus}", *arguments, command="sweep")


def gains(bench):
    """A trial is at chance with under a fifth of the default's gain over chance."""
    row("corpus", "default", "tuned", "gain", "its interval", "of the first 12 trials at chance")
    for corpus in CORPORA:
        runs, at_chance = table_three(bench, corpus), []
        for run in runs:
            chance = 1 / len({item["label"] for item in read_csv(run["folder"] / "predictions.csv")})
            first = np.array([float(trial["value"] or 0) for trial in read_csv(run["folder"] / "trials.csv")[:12]])
            at_chance.append(np.sum(first - chance < (first[0] - chance) / 5))
        scores = (mean(runs, key) for key in ("search.default_test_uar", "test.uar", "search.gain"))
        row(corpus, *scores, "{:.1f} to {:.1f}".format(*mean(runs, "search.gain_ci")), np.mean(at_chance))


def selection(bench):
    """On those sweeps' stored predictions: each rule chooses without a fold, and is scored on it. Gains in points."""
    table = []
    for corpus in CORPORA:
        found = [_rule_gains(run) for run in table_three(bench, corpus)]
        table.append(np.mean(found, 0))
    row("rule", *CORPORA, "mean")
    for name, own in zip(RULES, np.transpose(table), strict=True):
        row(name, *own.tolist(), own.mean())


def _rule_gains(run):
    config = yaml.safe_load((run["folder"] / "best.yaml").read_text())
    dataset = load_dataset(experiment_from(config).data, run_settings(config).workspace)
    folds = dataset.splitter.validation_folds(Fold(dataset.splitter.trainable, NO_ITEMS), 5, official=False)
    held_out, task = Part(folds, NO_ITEMS).held_out(dataset, run["folder"], FINAL), dataset.task
    rows = [own for own in read_csv(run["folder"] / "trials.csv") if own["state"] == "complete"]
    trials = [Trial(int(own["number"]), optuna.trial.create_trial(value=float(own["value"]))) for own in rows]
    scores = []
    for rule in RULES.values():
        logits = []
        for fold in folds:
            chosen = rule(trials, held_out.among(fold.train), task)
            total = sum(task.standardised(held_out.logits(trial.number)) for trial in chosen)
            logits.append(total[np.isin(held_out.items, fold.held_out)])
        scores.append(task.objective(held_out.labels, np.concatenate(logits)))
    return 100 * (np.array(scores) - task.objective(held_out.labels, held_out.logits(0)))


def nesting(bench):
    """On a model that is cheap enough to nest, with the rule that luck flatters most."""
    space = "model=kernel_ridge", "augment=[]", "search.trials=20", "search.selection=highest", "hparams_search=tpe"
    row("corpus", "the winner's own score", "chosen without each fold", "nested")
    for corpus in CORPORA:
        shared, nested = (
            bench.over_seeds(
                f"nesting_{corpus}_{kind}",
                str(bench.data / corpus),
                *BRIEF,
                *space,
                f"search.nested={kind}",
                command="sweep",
            )
            for kind in ("false", "true")
        )
        row(corpus, mean(shared, "search.uar"), mean(shared, "test.uar"), mean(nested, "test.uar"))


def sweeps(bench, name, *arguments):
    return bench.over_seeds(
        f"search_{name}", *bench.corpus("emodb"), "scenario=emotion", "split=holdout", *arguments, command="sweep"
    )


def best_so_far(run):
    trials = read_csv(run["folder"] / "trials.csv")
    return 100 * np.maximum.accumulate(
        [float(trial["value"]) * (trial["state"] == "complete") if trial["value"] else 0 for trial in trials]
    )


def methods(bench):
    runs = {name: sweeps(bench, f"{name}_quick", f"hparams_search={name}", QUICK) for name in ("random", "rf", "bayes")}
    curves = {name: np.array([best_so_far(run) for run in own]) for name, own in runs.items()}
    default = bench.over_seeds("search_default", *bench.corpus("emodb"), "scenario=emotion", "split=holdout")
    row(
        "method",
        "validation at 50",
        "at 100",
        "seeds at random's best by 50",
        "winner's test UAR",
        "share outside trials",
    )
    row("default", *[float(curves["random"][:, 0].mean())] * 2, "", mean(default, "test.uar"), "")
    figure = Figure((6, 3.4), layout="constrained")
    axes = figure.subplots()
    for name, own in curves.items():
        reached = int((own[:, 49] >= curves["random"][:, -1]).sum())
        row(
            name,
            own[:, 49].mean(),
            own[:, -1].mean(),
            f"{reached} of {len(own)}",
            mean(runs[name], "test.uar"),
            outside_trials(runs[name]),
        )
        axes.step(np.arange(own.shape[1]) + 1, own.mean(0), where="post", label=name)
    axes.set(xlabel="trials", ylabel="best validation UAR (%)", title=f"EmoDB, mean of {len(bench.seeds)} seeds")
    axes.legend(frameon=False)
    figure.savefig(bench.work / "search.png", dpi=110)


def racing(bench):
    row("rf", "winner's validation UAR", "test UAR")
    for name, arguments in (("rf_quick", [QUICK]), ("rf", []), ("rf_unraced", ["search.racing=false"])):
        runs = sweeps(bench, name, *arguments)
        row(name, mean(runs, "search.uar"), mean(runs, "test.uar"))


if __name__ == "__main__":
    Bench(__doc__, [gains, selection, nesting, methods, racing])
