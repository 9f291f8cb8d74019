"""The plots of ratings."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from emotune.corpora.numbers import dimension
from emotune.evaluation.tested import Tested
from emotune.report.figures import COLOURS, MAX_NAME, Plot, plot

# A point in a page is about a hundred bytes, and more than this many only hide one another.
MOST_POINTS, MOST_LINES = 1500, 150


def rating_plots(tested: Tested) -> dict[str, Plot]:
    """Named by each target's place, since a user's name for it may not suit a file."""
    names, (ratings, estimates, *_) = tested.dataset.task.names, tested.answers
    plots = {}
    for place, name in enumerate(names):
        if len(rows := _sample(ratings[:, [place]], MOST_POINTS)):
            lows, highs = (np.array(tested.columns[f"{end}_{name}"])[rows] for end in ("low", "high"))
            plots[f"scatter_{place + 1}"] = scatter(ratings[rows, place], estimates[rows, place], lows, highs, name)
    dimensions = [dimension(name) for name in names]
    if {"valence", "arousal"} <= {*dimensions}:
        places = [dimensions.index("valence"), dimensions.index("arousal")]
        if len(rows := _sample(ratings[:, places], MOST_POINTS)):
            plots["plane"] = plane(ratings[rows][:, places], estimates[rows][:, places], [names[p] for p in places])
    return plots


def _sample(ratings: np.ndarray, size: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(ratings).any(1)))[:size]


@plot
def scatter(
    axes: Any, ratings: np.ndarray, estimates: np.ndarray, lows: np.ndarray, highs: np.ndarray, name: str
) -> None:
    axes.figure.set_size_inches(3.1, 3.1)
    low, high = min(ratings.min(), estimates.min()), max(ratings.max(), estimates.max())
    axes.plot([low, high], [low, high], "--", color="black", linewidth=0.8)
    is_held = (lows <= ratings) & (ratings <= highs)
    for chosen, colour, label in (
        (is_held, COLOURS["validation"], "in its 90% range"),
        (~is_held, "#d9730d", "outside"),
    ):
        axes.plot(ratings[chosen], estimates[chosen], "o", color=colour, ms=3, alpha=0.4, mew=0, label=label)
    axes.set(xlabel=f"rated {name[:MAX_NAME]}", ylabel=f"predicted {name[:MAX_NAME]}", aspect="equal")
    axes.legend(
        loc="lower left", bbox_to_anchor=(-0.05, 0.98), ncols=2, handletextpad=0, columnspacing=0.5, markerscale=2
    )


@plot
def plane(axes: Any, ratings: np.ndarray, estimates: np.ndarray, names: Sequence[str]) -> None:
    """Each is (items, 2): valence, then arousal."""
    axes.figure.set_size_inches(4.6, 4.2)
    joins = np.stack([ratings, estimates, np.full_like(ratings, np.nan)], 1)[:MOST_LINES].reshape(-1, 2)
    axes.plot(*joins.T, color=COLOURS["train"], linewidth=0.5, alpha=0.6)
    axes.plot(*ratings.T, "o", color="#59636e", mfc="none", ms=4, mew=0.6, alpha=0.5, label="rated")
    axes.plot(*estimates.T, "o", color=COLOURS["validation"], ms=3, alpha=0.5, mew=0, label="predicted")
    axes.set(xlabel=names[0], ylabel=names[1])
    axes.legend(loc="lower left", bbox_to_anchor=(0, 0.98), ncols=2, handletextpad=0, markerscale=1.5)


@plot
def histogram(axes: Any, ratings: np.ndarray, name: str) -> None:
    axes.figure.set_size_inches(3.1, 2.0)
    values, counts = np.unique(ratings, return_counts=True)
    if len(values) <= 30:  # bins would hold unequal numbers of a scale's steps
        axes.bar(values, counts, 0.8 * np.diff(values).min(), color=COLOURS["validation"])
    else:
        axes.hist(ratings, 20, color=COLOURS["validation"])
    axes.set(xlabel=name[:MAX_NAME], ylabel="items")


@plot
def scatter_by_rating(axes: Any, points: np.ndarray, ratings: np.ndarray) -> None:
    axes.figure.colorbar(
        axes.scatter(*points.T, 9, ratings, alpha=0.8, linewidths=0), shrink=0.8
    ).solids.set_rasterized(False)
    axes.set_axis_off()
    axes.autoscale_view()
