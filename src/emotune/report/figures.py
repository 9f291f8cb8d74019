"""The report's plots, as inline SVG."""

import io
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec

import numpy as np
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

P = ParamSpec("P")
Curve = Sequence[Mapping[str, float]]
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.subplot.left": 0.15,
    "figure.subplot.right": 0.97,
    "figure.subplot.bottom": 0.16,
    "figure.subplot.top": 0.95,
}
MEASURES = {
    "loss": "loss",
    "score": "accuracy under the class weights",
    "reconstruction": "autoencoder's squared error",
}
COLOURS = {"train": "#9aa5b1", "validation": "#1f6feb"}


def svg(draw: Callable[Concatenate[Any, P], None]) -> Callable[P, Markup]:
    @wraps(draw)
    def render(*args: P.args, **kwargs: P.kwargs) -> Markup:
        with rc_context(STYLE):
            figure, text = Figure((4.4, 2.9)), io.StringIO()
            draw(figure.subplots(), *args, **kwargs)
            FigureCanvasSVG(figure).print_svg(text, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
        return Markup(text.getvalue()[text.getvalue().index("<svg") :])

    return render


@svg
def learning_curves(axes: Any, curves: Sequence[Curve], measure: str) -> None:
    """A faint line for each fit under their mean, against the epoch or the regularisation."""
    against = "c" if "c" in curves[0][0] else "epoch"
    for part, colour in COLOURS.items():
        key = f"{part}_{measure}"
        lines = [np.array([(point[against], point[key]) for point in curve]) for curve in curves if key in curve[0]]
        if lines:
            axes.plot(
                *np.concatenate([[*line, (np.nan, np.nan)] for line in lines]).T,
                color=colour,
                alpha=0.25,
                linewidth=0.7,
            )
            shared = min(map(len, lines))
            axes.plot(*np.mean([line[:shared] for line in lines], 0).T, ".-", color=colour, label=part, markersize=4)
    axes.set(xlabel="epoch", ylabel=MEASURES[measure])
    if against == "c":
        axes.set(xscale="log", xlabel="C (less regularisation to the right)")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    else:
        axes.xaxis.get_major_locator().set_params(integer=True)
    axes.legend()


@svg
def reliability(axes: Any, bins: np.ndarray) -> None:
    axes.plot([0, 1], [0, 1], "--", color=COLOURS["train"])
    axes.scatter(bins[:, 0], bins[:, 1], 12 + 300 * bins[:, 2], COLOURS["validation"], clip_on=False)
    axes.set(xlabel="stated confidence (area: share of the items)", ylabel="share correct", xlim=(0, 1), ylim=(0, 1))


@svg
def best_so_far(axes: Any, rows: Sequence[Mapping[str, Any]], workers: int) -> None:
    ends = np.cumsum([row["seconds"] for row in rows]) / workers
    values = np.array([row["value"] for row in rows], float)
    is_complete = np.array([row["state"] == "complete" for row in rows])
    axes.plot(ends[~is_complete], values[~is_complete], ".", color=COLOURS["train"], label="dropped early")
    axes.plot(ends[is_complete], values[is_complete], ".", color=COLOURS["validation"], label="complete")
    axes.step(
        ends,
        np.fmax.accumulate(np.where(is_complete, values, np.nan)),
        where="post",
        color="black",
        linewidth=1,
        label="best so far",
    )
    axes.set(xlabel=f"seconds of training on {workers} worker(s)", ylabel="validation UAR")
    axes.legend(loc="lower right", frameon=True)


@svg
def scatter_by_class(axes: Any, points: np.ndarray, labels: np.ndarray, classes: Sequence[str]) -> None:
    axes.scatter(*points.T, 8, [f"C{label % 10}" for label in labels], alpha=0.6, linewidths=0)
    for label in np.unique(labels):
        axes.text(*np.median(points[labels == label], 0), classes[label], ha="center", va="center", weight="bold")
    axes.set_position([0.02, 0.02, 0.96, 0.96])
    axes.set_axis_off()
