"""Cells that hold ratings, and the names that their columns go by."""

import math
import re

from emotune.corpora.labels import as_written
from emotune.corpora.tables import column_key

GAPS = frozenset({"", "na", "n/a", "#n/a", "n.a.", "nan", "none", "null", "unknown", "missing", "?", "-", "."})
_DIMENSIONS = {"arousal": "a|aro|act|activation|arousal", "valence": "v|val|valence", "dominance": "d|dom|dominance"}
_RATED = r"arousal|activation|valence|dominance|stress|anxiety|intensity"
_RATING_NAME = re.compile(
    rf"(?:(?:mean|avg|self|perceived)_?)?(?:(?:{_RATED})(?:_?(?:level|score|rating|mean|avg))?|rating|score)"
)


def is_gap(cell: str) -> bool:
    return cell.casefold() in GAPS


def number(cell: str) -> float | None:
    """With a decimal point or a decimal comma."""
    try:
        value = float(as_written(cell).replace("_", " "))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def are_numbers(cells: list[str]) -> bool:
    """Whether most of those that are filled in are. The rest are then faults."""
    filled = [cell for cell in cells if not is_gap(cell)]
    return 2 * sum(number(cell) is not None for cell in filled) > len(filled)


def dimension(name: str) -> str | None:
    """Arousal, valence or dominance, also by its letter or as IEMOCAP and MSP-Podcast write it."""
    key = column_key(name)
    return next((own for own, names in _DIMENSIONS.items() if re.fullmatch(f"(?:emo_?)?(?:{names})", key)), None)


def names_a_rating(name: str) -> bool:
    return bool(_RATING_NAME.fullmatch(column_key(name)))
