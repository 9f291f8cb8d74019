"""A long recording's labelled segments, as a Praat TextGrid and a plot."""

from bisect import bisect
from codecs import BOM_UTF16_BE
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from emotune.files import atomic


def write_textgrid(target: Path, segments: Sequence[dict[str, Any]]) -> None:
    from parselmouth.praat import call

    end = segments[-1]["end"]
    tiers = [name for name in ("predicted", "stress", "text") if any(segment.get(name) for segment in segments)]
    grid = call("Create TextGrid", 0, end, " ".join(tiers), "")
    edges = sorted({segment[edge] for segment in segments for edge in ("start", "end")} | {0, end})
    for number, tier in enumerate(tiers, 1):
        for edge in edges[1:-1]:
            call(grid, "Insert boundary", number, edge)
        for segment in segments:
            call(grid, "Set interval text", number, bisect(edges, segment["start"]), segment.get(tier) or "")
    with atomic(target) as scratch:
        grid.save_as_text_file(str(scratch))
        content = scratch.read_bytes()
        if content.startswith(BOM_UTF16_BE):  # Praat's choice for any text but ASCII, which many other tools misread
            scratch.write_bytes(content.decode("utf-16").encode())


def plot_timeline(
    target: Path, segments: Sequence[dict[str, Any]], classes: Sequence[str], threshold: float | None
) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    unit, scale = ("minutes", 60) if segments[-1]["end"] > 600 else ("seconds", 1)
    with rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}):
        figure = Figure((11, 2.6 + 0.25 * len(classes)), layout="constrained")
        axes = figure.subplots(1 if threshold is None else 2, sharex=True, squeeze=False)[:, 0]
        for place, name in enumerate(classes):
            spans = [(s["start"] / scale, (s["end"] - s["start"]) / scale) for s in segments if s["predicted"] == name]
            axes[0].broken_barh(spans, (place - 0.4, 0.8), color=f"C{place}", linewidth=0)
        axes[0].set(yticks=range(len(classes)), yticklabels=classes, ylim=(len(classes) - 0.5, -0.5))
        axes[0].set_title(Path(segments[0]["path"]).name, loc="left")
        if threshold is not None:
            starts, ends, scores = ([s[key] for s in segments] for key in ("start", "end", "p_stress"))
            axes[1].hlines(scores, [t / scale for t in starts], [t / scale for t in ends], color="C3", linewidth=3)
            axes[1].axhline(threshold, color="grey", linestyle="--", linewidth=1)
            axes[1].set(ylim=(-0.05, 1.05), ylabel="stress score")
        axes[-1].set(xlabel=unit, xlim=(0, None))
        with atomic(target) as scratch:
            figure.savefig(scratch, format="png", dpi=110)
