"""The plots of the pages."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any, Concatenate, ParamSpec

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

P = ParamSpec("P")
Curve = Sequence[Mapping[str, float]]
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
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
MAX_NAMED, MAX_NAME = 30, 24
COLOURS = {"train": "#9aa5b1", "validation": "#1f6feb"}


@dataclass(frozen=True)
class Plot:
    draw: Callable[[Any], None]

    def __html__(self) -> str:
        """As inline SVG, which is how a template shows it."""
        self.save(text := io.StringIO(), format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
        return text.getvalue()[text.getvalue().index("<svg") :]

    def save(self, target: Any, **options: Any) -> None:
        with rc_context(STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            self._figure.savefig(target, dpi=300, bbox_inches=self._bounds, **options)

    @cached_property
    def _figure(self) -> Figure:
        self.draw((figure := Figure((4.4, 2.9))).subplots())
        return figure

    @cached_property
    def _bounds(self) -> Any:
        """Measured once for all formats. Users' names may be of any length."""
        return self._figure.get_tightbbox(FigureCanvasAgg(self._figure).get_renderer()).padded(0.05)


def plot(draw: Callable[Concatenate[Any, P], None]) -> Callable[P, Plot]:
    @wraps(draw)
    def make(*args: P.args, **kwargs: P.kwargs) -> Plot:
        return Plot(lambda axes: draw(axes, *args, **kwargs))

    return make


@plot
def learning_curves(axes: Any, curves: Sequence[Curve], measure: str, metric: str) -> None:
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
    axes.set(xlabel="epoch", ylabel="CCC" if (measure, metric) == ("score", "ccc") else MEASURES[measure])
    if against == "c":
        axes.set(xscale="log", xlabel="C (less regularisation to the right)")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    else:
        axes.xaxis.get_major_locator().set_params(integer=True)
    axes.legend()


@plot
def reliability(axes: Any, bins: np.ndarray) -> None:
    axes.plot([0, 1], [0, 1], "--", color=COLOURS["train"])
    axes.scatter(bins[:, 0], bins[:, 1], 12 + 300 * bins[:, 2], COLOURS["validation"], clip_on=False)
    axes.set(xlabel="stated confidence (area: share of the items)", ylabel="share correct", xlim=(0, 1), ylim=(0, 1))


@plot
def best_so_far(axes: Any, rows: Sequence[Mapping[str, Any]], workers: int, metric: str) -> None:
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
    axes.set(xlabel=f"seconds of training on {workers} worker(s)", ylabel=f"validation {metric.upper()}")
    axes.legend(loc="lower right", frameon=True)


@plot
def scatter_by_class(axes: Any, points: np.ndarray, labels: np.ndarray, classes: Sequence[str]) -> None:
    palette = colormaps["tab10" if len(classes) <= 10 else "tab20"]
    axes.scatter(*points.T, 9, palette(labels % palette.N), alpha=0.7, linewidths=0)
    taken: list[np.ndarray] = []
    name_size = np.ptp(points, axis=0) * (0.018 * min(max(map(len, classes)), MAX_NAME) + 0.03, 0.07)
    for label in np.unique(labels) if len(classes) <= MAX_NAMED else ():
        own = points[labels == label]
        places = own[np.sort(np.linalg.norm(own[:, None] - own, axis=2))[:, len(own) // 3].argsort()]
        # A name stands where its class is densest, unless it would hide another.
        free = (place for place in places if not any((abs(place - other) < name_size).all() for other in taken))
        taken.append(crowded := next(free, places[0]))
        outline = {"facecolor": "white", "edgecolor": palette(label % palette.N), "alpha": 0.8, "pad": 1.5}
        axes.text(*crowded, classes[label][:MAX_NAME], ha="center", va="center", size=8, bbox=outline)
    axes.set_position([0.02, 0.02, 0.96, 0.96])
    axes.set_axis_off()
    axes.autoscale_view()  # without its axes, nothing else settles the limits before the plot is measured


@plot
def confusion(axes: Any, counts: np.ndarray, classes: Sequence[str]) -> None:
    shares, side = counts / counts.sum(1, keepdims=True).clip(1), 2 + 0.3 * min(len(classes), MAX_NAMED)
    axes.figure.set_size_inches(side, side)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set(xlabel="predicted", ylabel="true")
    if len(classes) <= MAX_NAMED:
        names = [name[:MAX_NAME] for name in classes]
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(names)), names)
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, size=8)


@plot
def group_intervals(axes: Any, groups: Mapping[str, Mapping[str, Any]], overall: float, metric: str) -> None:
    rows = {f"{c[:MAX_NAME]}: {value[:MAX_NAME]}": own for c, values in groups.items() for value, own in values.items()}
    axes.figure.set_size_inches(3.4, 0.9 + 0.22 * len(rows))
    scale, title = (100, "UAR (%)") if metric == "uar" else (1, "CCC")
    axes.axvline(scale * overall, color=COLOURS["train"], linestyle="--", linewidth=1)
    ends = scale * np.array([own[f"{metric}_ci"] for own in rows.values()])
    axes.hlines(range(len(rows)), *ends.T, COLOURS["validation"])
    axes.plot([scale * own[metric] for own in rows.values()], range(len(rows)), "o", color=COLOURS["validation"], ms=4)
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=f"{title}, with its 95% interval")


@plot
def spread_by_class(axes: Any, values: np.ndarray, labels: np.ndarray, classes: Sequence[str], title: str) -> None:
    shown = np.sort(np.argsort(-np.bincount(labels), kind="stable")[:MAX_NAMED])
    axes.figure.set_size_inches(4.0, 1.0 + 0.24 * len(shown))
    style = {"medianprops": {"color": COLOURS["validation"]}, "showfliers": False, "whis": (2, 98)}
    names = [classes[label][:MAX_NAME] for label in shown]
    axes.boxplot([values[labels == label] for label in shown], orientation="horizontal", tick_labels=names, **style)
    axes.set(xlabel=title, ylim=(len(shown) + 0.5, 0.5))
