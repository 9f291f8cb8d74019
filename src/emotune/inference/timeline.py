"""A long recording's labelled segments, as a Praat TextGrid and a plot."""

from bisect import bisect
from codecs import BOM_UTF16_BE
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from emotune.files import atomic
from emotune.settings import Seconds
from emotune.tasks.classification import Classification
from emotune.tasks.ratings import PREFIXES
from emotune.tasks.task import Task

NO_SPEECH = "no_speech"
TIERS = ("predicted", "stress", "text", "status", "unfamiliar")

Row = dict[str, Any]


@dataclass(frozen=True)
class Timeline:
    """The rows of one recording's segments, in order, and the part of it that was listened to."""

    segments: Sequence[Row]
    start: Seconds
    end: Seconds

    def by_channel(self) -> Iterator[tuple[int | None, list[Row]]]:
        """Each channel's segments, with a row for each gap between them."""
        for channel in sorted({segment.get("channel") for segment in self.segments}, key=lambda own: own or 0):
            rows, reached = [], self.start
            for segment in (segment for segment in self.segments if segment.get("channel") == channel):
                rows += _gap(reached, segment["start"])
                rows.append(segment | {"start": max(reached, segment["start"])})
                reached = segment["end"]
            yield channel, rows + _gap(reached, self.end)

    def write_textgrid(self, target: Path) -> None:
        from parselmouth.praat import call

        used = list({name: None for row in self.segments for name in row if name.startswith("predicted_")})
        used += [name for name in TIERS if name in TIERS[-2:] or any(row.get(name) for row in self.segments)]
        tiers = {
            name if channel is None else f"{name}_{channel}": [
                (row["start"], row["end"], row.get(name)) for row in rows
            ]
            for channel, rows in self.by_channel()
            for name in used
        }
        grid = call("Create TextGrid", 0, self.end, " ".join("_".join(name.split()) for name in tiers), "")
        for number, intervals in enumerate(tiers.values(), 1):
            edges = sorted({0, self.end, *(edge for start, end, _ in intervals for edge in (start, end))})
            for edge in edges[1:-1]:
                call(grid, "Insert boundary", number, edge)
            for start, _, value in intervals:
                if text := f"{value:.4g}" if isinstance(value, float) else value:
                    call(grid, "Set interval text", number, bisect(edges, start), text)
        with atomic(target) as scratch:
            grid.save_as_text_file(str(scratch))
            content = scratch.read_bytes()
            if content.startswith(BOM_UTF16_BE):  # Praat's choice for any text but ASCII, which other tools misread
                scratch.write_bytes(content.decode("utf-16").encode())

    def plot(self, target: Path, title: str, task: Task) -> None:
        from matplotlib import rc_context
        from matplotlib.figure import Figure
        from matplotlib.patches import Patch

        unit, scale = ("minutes", 60) if self.end - self.start > 600 else ("seconds", 1)
        channels = list(self.by_channel())
        threshold = task.stress.threshold if isinstance(task, Classification) and task.stress else None
        heights = [0.3 * task.outputs + 0.6, *[1.3] * (threshold is not None)] if task.chooses else [1.5] * task.outputs
        heights *= len(channels)
        with rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}):
            figure = Figure((11, 1 + sum(heights)), layout="constrained")
            panels = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)
            for (channel, rows), axes in zip(channels, panels.reshape(len(channels), -1), strict=True):
                scaled = [row | {"start": row["start"] / scale, "end": row["end"] / scale} for row in rows]
                axes[0].set_title(title if channel is None else f"{title}, channel {channel}", loc="left")
                if task.chooses:
                    _draw_classes(axes[0], scaled, task.names)
                for panel, name in zip(axes, () if task.chooses else task.names, strict=False):
                    _draw_rating(panel, scaled, name)
                if threshold is not None:
                    _draw_stress(axes[1], scaled, threshold)
            panels[-1, 0].set(xlabel=unit, xlim=(self.start / scale, self.end / scale))
            keys = [Patch(label="familiar", **_style("0.35", False)), Patch(label="unfamiliar", **_style("0.35", True))]
            figure.legend(handles=keys, loc="outside lower right", ncols=2, frameon=False)
            with atomic(target) as scratch:
                figure.savefig(scratch, format="png", dpi=110)


def _gap(start: Seconds, end: Seconds) -> list[Row]:
    return [{"start": start, "end": end, "status": NO_SPEECH}] * (end > start)


def _style(colour: str, is_unfamiliar: bool) -> dict[str, Any]:
    if is_unfamiliar:
        return {"facecolor": (colour, 0.15), "edgecolor": colour, "hatch": "////", "linewidth": 0}
    return {"facecolor": colour, "linewidth": 0}


def _draw_classes(axes: Any, rows: Sequence[Row], classes: Sequence[str]) -> None:
    for place, name in enumerate([*classes, None]):
        for is_unfamiliar in (False, True):
            own = (row for row in rows if (row.get("predicted"), bool(row.get("unfamiliar"))) == (name, is_unfamiliar))
            spans = [(row["start"], row["end"] - row["start"]) for row in own]
            axes.broken_barh(spans, (place - 0.4, 0.8), **_style(f"C{place}" if name else "0.8", is_unfamiliar))
    axes.set(yticks=range(len(classes) + 1), yticklabels=[*classes, "no speech"], ylim=(len(classes) + 0.5, -0.5))


def _draw_rating(axes: Any, rows: Sequence[Row], name: str) -> None:
    """A line at the estimate, in a band that is its range."""
    keys = "start", "end", *(f"{prefix}_{name}" for prefix in PREFIXES)
    for is_unfamiliar in (False, True):
        own = [row for row in rows if keys[-1] in row and bool(row.get("unfamiliar")) == is_unfamiliar]
        starts, ends, estimates, lows, highs = np.array([[row[key] for row in own] for key in keys])
        style = _style("C0", is_unfamiliar) | {"facecolor": ("C0", 0.1 if is_unfamiliar else 0.25)}
        axes.bar(starts, highs - lows, ends - starts, lows, align="edge", **style)
        axes.hlines(estimates, starts, ends, color="C0", linewidth=2.5)
    axes.use_sticky_edges = False
    axes.set(ylabel=name)


def _draw_stress(axes: Any, rows: Sequence[Row], threshold: float) -> None:
    for is_unfamiliar in (False, True):
        own = [row for row in rows if "p_stress" in row and bool(row.get("unfamiliar")) == is_unfamiliar]
        scores, starts, ends = ([row[key] for row in own] for key in ("p_stress", "start", "end"))
        axes.hlines(scores, starts, ends, color="C3", linewidth=3, alpha=0.3 if is_unfamiliar else 1)
    axes.axhline(threshold, color="grey", linestyle="--", linewidth=1)
    axes.set(ylim=(-0.05, 1.05), ylabel="stress score")
