"""The paper's experiment: five scenarios under both searches, on EmoDB and MELD. Run it again to continue it."""

import numpy as np
from common import Bench, mean, read_csv, row
from matplotlib.figure import Figure

from emotune.corpora.meld import Meld
from emotune.files import write_csv
from emotune.report.search_section import PAPER_NAMES

SCENARIOS, METHODS = "12345", {"rf": "IV", "bayes": "V"}
# Table VI's own rows, in per cent.
PAPER_BEST = {"rf": "84, in scenario 5", "bayes": "84.8, in scenario 1"}


def data_of(bench, scenario):
    """EmoDB, or a fixed sample of MELD's training lines with all of its test lines."""
    if scenario == "1":
        return bench.corpus("emodb")
    if not (table := bench.work / f"meld_{bench.options.rows}.csv").exists():
        lines = Meld(name="meld").read(bench.data / "meld")
        training, test = ([line for line in lines if line.split == part] for part in ("train", "test"))
        kept = [training[index] for index in np.random.default_rng(0).permutation(len(training))[: bench.options.rows]]
        columns = ["text", "label", "speaker", "split"]
        write_csv(table, columns, ({name: getattr(line, name) for name in columns} for line in kept + test))
    return ["data=manifest", f"data.path={table}"]


def scores_of(runs):
    keys = "test.accuracy", "test.majority.accuracy", "test.uar", "stress.accuracy", "stress.uar"
    return [float(mean(runs, key)) for key in keys]


SCORES = "accuracy", "majority", "UAR", "stress accuracy (proxy)", "stress UAR (proxy)"


def searches(bench):
    options, runs = bench.options, {}
    for method in METHODS:
        for scenario in SCENARIOS:
            run = runs[method, scenario] = bench.scores(
                f"paper_search_{method}_{scenario}_{options.trials}_{options.rows}_{options.racing}",
                *data_of(bench, scenario),
                "experiment=paper",
                f"scenario={scenario}",
                "split=holdout",
                f"hparams_search={method}",
                f"search.trials={options.trials}",
                f"search.racing={bool(options.racing)}",
                command="sweep",
            )
            trials = read_csv(run["folder"] / "trials.csv")
            run["winner"] = trials[run["search"]["winner"]]
            run["tuning"] = sum(float(trial["seconds"]) for trial in trials)
            run["learning"] = float(run["winner"]["seconds"]) / 5  # one of its folds

    for method, table in METHODS.items():
        print(f"\nTable {table}")
        row(f"`{method}`", *SCENARIOS)
        for key, name in PAPER_NAMES.items():
            row(name, *(_short(runs[method, scenario]["winner"][key]) for scenario in SCENARIOS))
    print("\nFigure 5")
    row("search", "scenario", *SCORES)
    for key, run in runs.items():
        row(*key, *scores_of([run]))
    print("\nTable VI")
    row("search", "the paper's best accuracy", "best accuracy", "best stress accuracy (proxy)")
    for method in METHODS:
        best = (
            max((100 * runs[method, scenario][stage]["accuracy"], scenario) for scenario in SCENARIOS)
            for stage in ("test", "stress")
        )
        row(method, PAPER_BEST[method], *(f"{score:.1f}, in scenario {scenario}" for score, scenario in best))
    _draw(runs).savefig(bench.work / "reproduction.png", dpi=110)


def _short(value):
    return f"{float(value):.2g}" if "." in value else value


def _draw(runs):
    figure = Figure((9, 5.6), layout="constrained")
    axes = figure.subplot_mosaic([list(METHODS), ["scores"] * 2])

    def bars(own, series):
        width = 0.8 / len(series)
        for place, (label, values) in enumerate(series.items()):
            drawn = own.bar(np.arange(1, 6) + (place + 0.5) * width - 0.4, values, width, label=label)
            own.bar_label(drawn, fmt=lambda value: f"{value:.0f}" if value >= 10 else f"{value:.1f}", fontsize=8)
        own.set(xlabel="scenario", xticks=range(1, 6))
        own.margins(y=0.35)
        own.legend(ncols=len(series), frameon=False, loc="upper center", fontsize=9)
        own.spines[["top", "right"]].set_visible(False)

    for number, method in enumerate(METHODS, 3):
        axes[method].set(title=f"Figure {number}: {method}", ylabel="seconds on one core", yscale="log")
        bars(axes[method], {kind: [runs[method, s][kind] for s in SCENARIOS] for kind in ("tuning", "learning")})
    axes["scores"].set(title="Figure 5: the winners on the test set", ylabel="per cent", yticks=range(0, 101, 25))
    scores = {
        f"{method}, {name}": [100 * runs[method, scenario]["test"][name.lower()] for scenario in SCENARIOS]
        for name in ("accuracy", "UAR")
        for method in METHODS
    }
    bars(axes["scores"], scores)
    return figure


def published_settings(bench):
    row("experiment", *SCORES)
    for method in METHODS:
        for scenario in SCENARIOS:
            name = f"paper_{method}_{scenario}"
            runs = bench.over_seeds(f"{name}_{bench.options.rows}", *data_of(bench, scenario), f"experiment={name}")
            row(f"`{name}`", *scores_of(runs))


if __name__ == "__main__":
    Bench(__doc__, [searches, published_settings], trials=100, rows=1000, racing=1)
