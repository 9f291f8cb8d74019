"""A table's times, in seconds."""

import math
import re

from emotune.corpora.labels import plain
from emotune.settings import Seconds

UNITS: dict[str, Seconds | None] = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["ms", "msec", "msecs", "millis", "millisec", "millisecond", "milliseconds"], 1e-3),
    **dict.fromkeys(["us", "μs", "microseconds"], 1e-6),
    **dict.fromkeys(["ns", "nanoseconds"], 1e-9),
    **dict.fromkeys(["min", "mins", "minute", "minutes"], 60.0),
    **dict.fromkeys(["sample", "samples", "samp", "smp", "frame", "frames", "idx", "index"], None),
}
"""None for those whose length depends on a rate that the table does not give."""
OPEN_ENDS = ("", "nat")
_NUMBER = r"\d*\.?\d+(?:e[-+]?\d+)?"
_GROUPED = re.compile(r"\d{1,3}([,. ])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+")
_AMOUNT = re.compile(rf"({_NUMBER})\s*([^\W\d]*)")
_CLOCK = re.compile(rf"(?:(\d+) days?,? ?)?(?:(?:(\d+):)?(\d+):({_NUMBER})\s*s?)?")
_ISO_8601 = re.compile(rf"p(?:(\d+)d)?t(?=.)(?:(\d+)h)?(?:(\d+)m)?(?:({_NUMBER})s)?")


def seconds(cell: str, unit: Seconds = 1.0) -> Seconds | None:
    """`unit` is what a bare number counts. None when the cell is not a time."""
    cell = plain(cell).lower()
    if grouped := _GROUPED.fullmatch(cell):
        cell = cell.replace(grouped[1], "")
    cell = re.sub(r",(?=\d)", ".", cell)
    if match := _AMOUNT.fullmatch(cell):
        scale = UNITS.get(match[2]) if match[2] else unit
        total = float(match[1]) / (1 / scale) if scale else math.inf
    elif cell and (match := _CLOCK.fullmatch(cell) or _ISO_8601.fullmatch(cell)):
        total = sum(float(part or 0) * size for part, size in zip(match.groups(), (86400, 3600, 60, 1), strict=True))
    else:
        return None
    return total if math.isfinite(total) else None
