"""The scores of ratings, in words and as a table."""

from collections.abc import Callable
from typing import Any

Scores = dict[str, Any]


def amount(value: float) -> str:
    """On a rating's own scale, whose size is unknown."""
    return f"{value:#.3g}" if abs(value) < 99.5 else f"{value:,.0f}"


def span(ends: list[float], write: Callable[[float], str] = "{:.3f}".format) -> str:
    return " to ".join(map(write, ends))


def verdict(test: Scores) -> str:
    targets = test["targets"]
    scores = [f"{own['ccc']:.3f} for {name}" for name, own in targets.items()]
    mean = f"mean {test['ccc']:.3f}; " * (len(targets) > 1)
    return (
        f"The model's concordance with the ratings (CCC) is {', '.join(scores)} ({mean}95% interval "
        f"{span(test['ccc_ci'])}, over {test['ccc_ci_over']}). 1 is perfect, and always answering the mean scores 0. "
        f"Its 90% range holds {test['coverage']:.0%} of the true ratings."
    )


def score_table(test: Scores) -> list[list[str]]:
    rows = [["", "CCC", f"95% over {test['ccc_ci_over']}", "r", "mean error", "90% range holds"]]
    for name, own in test["targets"].items():
        scores = f"{own['r']:.3f}", amount(own["mae"]), f"{own['coverage']:.1%}"
        rows.append([name, f"{own['ccc']:.3f}", span(own["ccc_ci"]), *scores])
    if len(test["targets"]) > 1:
        rows.append(
            ["mean", f"{test['ccc']:.3f}", span(test["ccc_ci"]), f"{test['r']:.3f}", "", f"{test['coverage']:.1%}"]
        )
    if "shortcut" in test:
        rows.append(["level, length and noise alone", f"{test['shortcut']['ccc']:.3f}", *[""] * 4])
    return rows


def target_table(test: Scores) -> list[list[str]]:
    rows = [
        [
            name,
            f"{own['items']:,}",
            f"{own['r']:.3f} ({span(own['r_ci'])})",
            f"{amount(own['mae'])} ({span(own['mae_ci'], amount)})",
            amount(own["mae_of_mean"]),
            amount(own["range_width"]),
        ]
        for name, own in test["targets"].items()
    ]
    return [["target", "items", "r (95%)", "mean error (95%)", "error of always the mean", "width of the range"], *rows]
