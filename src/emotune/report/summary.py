"""A run's result in plain words, for the terminal and the page."""

from pathlib import Path
from typing import Any

Metrics = dict[str, Any]
PRINTED_COLUMNS = 6
LOOPS = {"stacked": "the stacked loop", "trainer": "Lightning's Trainer"}


def percent(value: float) -> str:
    return f"{100 * value:.1f}%"


def interval(scores: Metrics) -> str:
    return " to ".join(map(percent, scores["uar_ci"]))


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
    gain, low, high = (100 * value for value in (search["gain"], *search["gain_ci"]))
    verdict = "helped" if low > 0 else "hurt" if high < 0 else "made no clear difference"
    return (
        f"Tuning {verdict}: {gain:+.1f} points of UAR against the first trial's {percent(search['default_test_uar'])} "
        f"on the same test items (paired 95% interval {low:+.1f} to {high:+.1f})."
    )


def headline(metrics: Metrics) -> str:
    test = metrics["test"]
    subject = "Against proxy labels only, the model" if metrics["protocol"]["labels"] == "proxy" else "The model"
    return (
        f"{tuning_verdict(metrics)} {subject} recognises {percent(test['uar'])} of each class on average "
        f"(UAR; 95% interval {interval(test)}, "
        f"over {test['uar_ci_over']}). The majority class alone scores {percent(test['majority']['uar'])}. "
        f"It was tested on {test['items']:,} items, using {protocol(metrics)}."
    ).lstrip()


def cautions(metrics: Metrics) -> list[str]:
    how = metrics["protocol"]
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
        f"Where {gap['column']} is {gap['value']}, UAR is {percent(gap['uar'])} against {percent(gap['others_uar'])} "
        "elsewhere. Chance does not explain that gap."
        for gap in metrics["gaps"]
    ]
    if (centring := metrics.get("search", {}).get("per_speaker_gain")) is not None:
        gaps.append(
            f"per_speaker=true would change the validation UAR by {100 * centring:+.1f} points. It needs several clips "
            "of each new speaker, so it was left off."
        )
    findings = [finding["message"] for finding in metrics["findings"]]
    return [*(note for note, applies in notes.items() if applies), *metrics["notes"], *findings, *gaps]


def shown_stress(metrics: Metrics) -> Metrics:
    """The stress stage's scores, where the scenario is about stress or the data has stress labels."""
    stress: Metrics = metrics.get("stress", {})
    return stress if stress.get("labels") == "given" or metrics["data"]["scenario"] != "emotion" else {}


def score_table(metrics: Metrics) -> list[list[str]]:
    """A header and its rows."""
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


def print_summary(metrics: Metrics, folder: Path) -> None:
    print(f"\n{metrics['run']['data']}, scenario {metrics['data']['scenario']}: {protocol(metrics)}", flush=True)
    print_table(score_table(metrics))
    for column, values in list(metrics["groups"].items())[:PRINTED_COLUMNS]:
        print(f"UAR by {column}: " + ", ".join(f"{value} {percent(own['uar'])}" for value, own in values.items()))
    if robustness := metrics.get("robustness"):
        print("UAR on a sample, with simulated damage: " + ", ".join(f"{k} {v:.0%}" for k, v in robustness.items()))
    if verdict := tuning_verdict(metrics):
        print(verdict)
    for note in cautions(metrics):
        print(note)
    if loop := metrics["run"].get("loop"):
        print(f"Networks were trained by {LOOPS[loop]}.")
    print(f"Results: {folder}", flush=True)
