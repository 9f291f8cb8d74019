"""A run's result in plain words, for the terminal and the page."""

from pathlib import Path
from typing import Any

from emotune.report import rater_text, rating_text
from emotune.tasks.scores import shown

Metrics = dict[str, Any]
PRINTED_COLUMNS, LINE, NAME = 6, 120, 32
UNITS = {"uar": "points of UAR", "ccc": "of CCC"}
LOOPS = {"stacked": "the stacked loop", "trainer": "Lightning's Trainer"}


def percent(value: float) -> str:
    return f"{100 * value:.1f}%"


def metric_of(metrics: Metrics) -> str:
    """The name of a run's headline."""
    return "ccc" if "ccc" in metrics["test"] else "uar"


def score(scores: Metrics) -> str:
    """The headline among these."""
    metric = metric_of({"test": scores})
    return shown(metric, scores[metric])


def interval(scores: Metrics) -> str:
    metric = metric_of({"test": scores})
    return " to ".join(shown(metric, end) for end in scores[f"{metric}_ci"])


def change(metric: str, value: float) -> str:
    """UAR changes by points."""
    return f"{100 * value:+.1f}" if metric == "uar" else f"{value:+.3f}"


def protocol(metrics: Metrics) -> str:
    how = metrics["protocol"]
    split = {
        "holdout": "a held-out test set",
        "official": "the data's own test set",
        "test_data": "a second corpus",
        "cv": f"{how['folds']}-fold cross-validation",
        "loso": f"leave-one-speaker-out cross-validation ({how['folds']} folds)",
        "random": f"{how['folds']} random folds" if how["folds"] > 1 else "a random split",
    }[how["split"]]
    return split + (", with speakers never heard in training" if how["speaker_independent"] else "")


def tuning_verdict(metrics: Metrics) -> str:
    """Empty for a run without a search."""
    if "gain" not in (search := metrics.get("search", {})):
        return ""
    if search["kept_default"]:
        return "Tuning did not help: no trial clearly beat the default, so the default was kept."
    metric, (low, high) = metric_of(metrics), search["gain_ci"]
    verdict = "helped" if low > 0 else "hurt" if high < 0 else "made no clear difference"
    default = shown(metric, search[f"default_test_{metric}"])
    return (
        f"Tuning {verdict}: {change(metric, search['gain'])} {UNITS[metric]} against the first trial's "
        f"{default} on the same test items "
        f"(paired 95% interval {change(metric, low)} to {change(metric, high)})."
    )


def headline(metrics: Metrics) -> str:
    test = metrics["test"]
    verdict = rating_text.verdict(test) if metric_of(metrics) == "ccc" else _class_verdict(metrics)
    tested = f"It was tested on {test['items']:,} items, using {protocol(metrics)}."
    return f"{tuning_verdict(metrics)} {verdict} {tested}".lstrip()


def _class_verdict(metrics: Metrics) -> str:
    test = metrics["test"]
    subject = "Against proxy labels only, the model" if metrics["protocol"]["labels"] == "proxy" else "The model"
    return (
        f"{subject} recognises {percent(test['uar'])} of each class on average (UAR; 95% interval {interval(test)}, "
        f"over {test['uar_ci_over']}). The majority class alone scores {percent(test['majority']['uar'])}."
    )


def cautions(metrics: Metrics) -> list[str]:
    how, metric = metrics["protocol"], metric_of(metrics)
    notes = {
        "The data is synthetic. These figures show that the pipeline works, not how it does on people.": how[
            "synthetic"
        ],
        "Not speaker-independent: test speakers or items also occur in training, so expect less on new ones.": how[
            "speaker_independent"
        ]
        is False,
        "Speakers are unknown, so the score may not be speaker-independent. Name them to find out.": how[
            "speaker_independent"
        ]
        is None,
        "Per-speaker normalisation is a protocol of its own: it needs several clips of each new speaker.": how[
            "per_speaker_normalisation"
        ],
        "Stress figures use proxy labels, derived from emotions or intents and not from people's stress.": (
            how["labels"] == "proxy" or shown_stress(metrics).get("labels") == "proxy"
        ),
        f"{metrics['data']['skipped']} bad items were left out; see skipped.csv.": metrics["data"]["skipped"],
    }
    gaps = [
        f"Where {gap['column']} is {gap['value']}, {metric.upper()} is {shown(metric, gap[metric])} against "
        f"{shown(metric, gap['others_' + metric])} elsewhere. Chance does not explain that gap."
        for gap in metrics["gaps"]
    ]
    if (centring := metrics.get("search", {}).get("per_speaker_gain")) is not None:
        gaps.append(
            f"per_speaker=true would change the validation score by {change(metric, centring)} {UNITS[metric]}. It "
            "needs several clips of each new speaker, so it was left off."
        )
    findings = [finding["message"] for finding in metrics["findings"]]
    return [*(note for note, applies in notes.items() if applies), *metrics["notes"], *findings, *gaps]


def shown_stress(metrics: Metrics) -> Metrics:
    """The stress stage's scores, where the scenario is about stress or the data has stress labels."""
    stress: Metrics = metrics.get("stress", {})
    return stress if stress.get("labels") == "given" or metrics["data"]["scenario"] != "emotion" else {}


def score_table(metrics: Metrics) -> list[list[str]]:
    """A header and its rows."""
    if metric_of(metrics) == "ccc":
        return rating_text.score_table(metrics["test"])
    stages = {"test": metrics["test"]}
    if (stress := shown_stress(metrics)) and metrics["data"]["classes"] != ["non_stress", "stress"]:
        stages[f"stress ({stress['labels']})"] = stress
    rows = [["", "UAR", f"95% over {metrics['test']['uar_ci_over']}", "accuracy", "macro F1"]]
    rows += [
        [name, percent(s["uar"]), interval(s), percent(s["accuracy"]), percent(s["f1_macro"])]
        for name, s in stages.items()
    ]
    for name, title in (("shortcut", "level, length and noise alone"), ("majority", "majority class")):
        if baseline := metrics["test"].get(name):
            rows.append([title, percent(baseline["uar"]), "", percent(baseline["accuracy"]), ""])
    return rows


def print_table(rows: list[list[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*rows[0], box=box.SIMPLE_HEAD)
    for row in rows[1:]:
        table.add_row(*row)
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 240
    console.print(table)


def _by_group(metric: str, column: str, values: Metrics) -> str:
    """Where all the groups would not fit on a line, the lowest and the highest."""

    def cut(name: str) -> str:
        return name if len(name) <= NAME else f"{name[: NAME - 3]}..."

    opening = f"{metric.upper()} by {cut(column)}: "
    if len(line := opening + ", ".join(f"{value} {score(own)}" for value, own in values.items())) <= LINE:
        return line
    low, *_, high = sorted(values, key=lambda value: values[value][metric])
    return f"{opening}from {score(values[low])} ({cut(low)}) to {score(values[high])} ({cut(high)})"


def print_summary(metrics: Metrics, folder: Path) -> None:
    metric = metric_of(metrics)
    print(f"\n{metrics['run']['data']}, scenario {metrics['data']['scenario']}: {protocol(metrics)}", flush=True)
    print_table(score_table(metrics))
    for column, values in list(metrics["groups"].items())[:PRINTED_COLUMNS]:
        print(_by_group(metric, column, values))
    if robustness := metrics.get("robustness"):
        scores = (f"{name} {own:.0%}" if metric == "uar" else f"{name} {own:.2f}" for name, own in robustness.items())
        print(f"{metric.upper()} on a sample, with simulated damage: {', '.join(scores)}")
    if "raters" in metrics:
        print(*rater_text.sentences(metrics["raters"]), sep="\n")
    if verdict := tuning_verdict(metrics):
        print(verdict)
    for note in cautions(metrics):
        print(note)
    if loop := metrics["run"].get("loop"):
        print(f"Networks were trained by {LOOPS[loop]}.")
    print(f"Results: {folder}", flush=True)
