"""One spelling for each class, whatever the corpus calls it."""

import unicodedata
from collections.abc import Callable
from functools import lru_cache

Spelling = Callable[[str], str]

STRESS, NON_STRESS = "stress", "non_stress"

_SPELLINGS = {
    "anger": "angry",
    "boredom": "bored",
    "disgust": "disgusted",
    "fear": "fearful afraid scared",
    "happy": "happiness joy joyful",
    "sad": "sadness",
    "surprise": "surprised pleasant_surprise pleasant_surprised",
    STRESS: "stressed",
    NON_STRESS: "nonstress no_stress not_stress not_stressed non_stressed unstressed",
}
EMOTIONS = frozenset({*_SPELLINGS, "neutral", "calm"} - {STRESS, NON_STRESS})
_CANONICAL = {other: name for name, others in _SPELLINGS.items() for other in others.split()}
_STRESS_VALUES = dict.fromkeys([STRESS, "yes", "y", "true", "1", "1.0", "1,0"], True) | dict.fromkeys(
    [NON_STRESS, "no", "n", "false", "0", "0.0", "0,0"], False
)


def as_written(label: str) -> str:
    """Only case and spacing are evened out: as spoken words, `joy` and `happy` are two classes."""
    return "_".join(unicodedata.normalize("NFC", label).lower().split())


@lru_cache(maxsize=4096)
def canonical(label: str) -> str:
    name = as_written(label)
    return _CANONICAL.get(key := name.replace("-", "_"), key if key == NON_STRESS else name)


def stress_value(cell: str) -> bool | None:
    """None when the cell is not a way to write yes or no."""
    return _STRESS_VALUES.get(canonical(cell))
