"""One spelling for each class, whatever the corpus calls it."""

import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache

import regex

Spelling = Callable[[str], str]

STRESS, NON_STRESS = "stress", "non_stress"

# Single letters are left alone: A is anger in most corpora, and fear in EmoDB.
_SPELLINGS = {
    "anger": "angry ang angr",
    "boredom": "bored bor",
    "calm": "cal",
    "contempt": "contemptuous",
    "disgust": "disgusted dis disg",
    "excited": "exc",
    "fear": "fearful afraid scared fea",
    "frustrated": "fru",
    "happy": "happiness joy joyful hap happ",
    "neutral": "neu neut neutr ntr",
    "sad": "sadness",
    "surprise": "surprised pleasant_surprise pleasant_surprised sur surp",
    STRESS: "stressed",
    NON_STRESS: "nonstress no_stress not_stress not_stressed non_stressed unstressed",
}
_UNSTRESSED = """admiration amused amusement approval baseline caring curiosity desire excitement gratitude love normal
optimism pride realization relaxed relief sleepiness sleepy"""
_UNCLEAR = """annoyance annoyed anxiety anxious bad confusion disappointed disappointment disapproval embarrassment
frustrated frustration grief mad nervous nervousness remorse tense unhappy"""
PLACED = frozenset({*_SPELLINGS, *_UNSTRESSED.split()} - {*_UNCLEAR.split()})
"""The labels that a list of stressful emotions can be trusted to have been written for, in it or out of it."""
KNOWN = PLACED | {*_UNCLEAR.split()}
CANONICAL = {other: name for name, others in _SPELLINGS.items() for other in others.split()}
_STRESS_VALUES = dict.fromkeys([STRESS, "yes", "y", "true", "1"], True) | dict.fromkeys(
    [NON_STRESS, "no", "n", "false", "0"], False
)
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]\d\d?)?")
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cc}--\s]", regex.V1)


def plain(text: str) -> str:
    """Without full-width forms, invisible characters or spare spaces."""
    return " ".join(unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).replace("\N{MINUS SIGN}", "-").split())


@lru_cache(maxsize=4096)
def as_written(label: str) -> str:
    """Only case, spacing and numerals are evened out: as spoken words, `joy` and `happy` are two classes."""
    name = plain(label).lower().replace(" ", "_")
    if not _NUMBER.fullmatch(name):
        return name
    digits = f"{Decimal(name.replace(',', '.')) or Decimal(0):f}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


@lru_cache(maxsize=4096)
def canonical(label: str) -> str:
    name = as_written(label)
    return CANONICAL.get(key := name.replace("-", "_"), key if key == NON_STRESS else name)


def stress_value(cell: str) -> bool | None:
    """None when the cell is not a way to write yes or no."""
    return _STRESS_VALUES.get(canonical(cell))
