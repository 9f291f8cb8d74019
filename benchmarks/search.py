"""How well each search method does on EmoDB, and what racing costs."""

import numpy as np
from common import Bench, mean, outside_trials, read_csv, row
from matplotlib.figure import Figure

QUICK = "search.contender=1"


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
    Bench(__doc__, [methods, racing])
