"""The row of the manifest that every corpus yields."""

from pathlib import Path
from typing import Literal

import msgspec

from emotune.corpora.speakers import speaker_key
from emotune.settings import Seconds

MAX_TEXT = 100_000
TOO_MUCH_TEXT = f"its text is over {MAX_TEXT:,} characters, the limit. Split it."

Part = Literal["train", "validation", "test", "also"]
"""`also` marks an added corpus, which is only ever trained on."""
PARTS: dict[str, Part] = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev", "devel", "development"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
SEXES = {"f": "female", "w": "female", "woman": "female", "m": "male", "man": "male"}


class Item(msgspec.Struct, frozen=True, gc=False):
    label: str = ""
    path: Path | None = None
    text: str | None = None
    speaker: str | None = None
    sex: str | None = None
    stress: bool | None = None
    split: Part | None = None
    start: Seconds | None = None
    end: Seconds | None = None
    stress_is_intent: bool = False
    """The stress label is a transcription service's guess, which makes it a proxy."""
    other_labels: tuple[str, ...] = ()
    row: str | None = None
    """Where a table holds this item, for messages."""
    problem: str | None = None
    """Why it cannot be used, with the remedy. Bad items are kept so that all can be listed together."""
    is_known_bad: bool = False
    """The problem is in the corpus as published, so the item is left out without `data.skip_bad`."""
    columns: tuple[tuple[str, str], ...] = ()
    """The name and the cell of each other column of its table, speaker table or recipe."""
    label_column: str | None = None
    """The table's name for the label."""
    votes: tuple["Item", ...] = ()
    """What each rater said of it, as an item with that rater's label, stress and columns."""
    rater: str | None = None
    """Whose vote this is."""
    ratings: tuple[float | None, ...] = ()
    """One for each of the scenario's targets, with None for a gap."""

    @property
    def name(self) -> str:
        span = f" at {self.start:g} s" if self.path and self.start is not None else ""
        parts = [self.row, f"{self.path}{span}" if self.path else None]
        return ", ".join(part for part in parts if part) or (self.text or "")[:60]

    @property
    def speaker_key(self) -> str | None:
        """`Anna` and `anna` must not end up on two sides of a split, nor `3` and `03`. None if it is unknown."""
        return speaker_key(self.speaker) if self.speaker else None

    def having(self, **changes: object) -> "Item":
        return msgspec.structs.replace(self, **changes)

    def failing(self, problem: str) -> "Item":
        return self if self.problem else self.having(problem=problem)


def sex_value(cell: str) -> str | None:
    return SEXES.get(cell.lower(), cell.lower()) or None
