"""A table with a row for each recording or text."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from emotune.corpora.corpus import Corpus
from emotune.corpora.item import Item, Part
from emotune.corpora.labels import Spelling, as_written, canonical, stress_value
from emotune.corpora.tables import Row, column_key, read_table
from emotune.errors import UserError
from emotune.settings import Seconds

FIELDS = ("path", "text", "label", "speaker", "sex", "stress", "split", "start", "end")
PARTS: dict[str, Part] = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev", "devel", "development"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
SEXES = {"f": "female", "w": "female", "woman": "female", "m": "male", "man": "male"}
CLOCK = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d*\.?\d+(?:e[-+]?\d+)?)\s*s?")


class Manifest(Corpus, frozen=True):
    may_lack_audio: ClassVar[bool] = True
    has_own_speakers: ClassVar[bool] = False

    columns: dict[str, str] = {}  # noqa: RUF012 - a Struct copies its defaults
    """The table's own name for each of `FIELDS`, where it differs."""

    def read(self, root: Path) -> list[Item]:
        return read_manifest(root, self.columns)

    def read_words(self, root: Path) -> list[Item]:
        return read_manifest(root, self.columns, spelling=as_written)


def read_manifest(
    table: Path, columns: dict[str, str] | None = None, fields: Sequence[str] = FIELDS, spelling: Spelling = canonical
) -> list[Item]:
    if unknown := [key for key in columns or () if key not in FIELDS]:
        raise UserError(f"columns.{unknown[0]} maps nothing. The columns are {', '.join(FIELDS)}.")
    names = {field: column_key((columns or {}).get(field, field)) for field in fields}
    items, present = [], set[str]()
    for place, cells in read_table(table, (names["path"], names["text"]), set(names.values())):
        present.update(cells)
        items.append(
            _item({field: cells.get(names.get(field, ""), "") for field in FIELDS}, table.parent, place, spelling)
        )
    if not items:
        raise UserError(f"{table} has no rows. Add one for each recording or text.")
    # A speaker column that is silently missed would put a speaker on both sides of the split.
    if absent := [field for field, name in names.items() if name != field and name not in present]:
        raise UserError(f"{table} has no column {names[absent[0]]}. Check data.columns.{absent[0]}.")
    return items


def _item(row: Row, folder: Path, place: str, spelling: Spelling) -> Item:
    sex = row["sex"].lower()
    item = Item(
        spelling(row["label"]),
        (folder / row["path"].replace("\\", "/")).absolute() if row["path"] else None,
        text=row["text"] or None,
        speaker=" ".join(row["speaker"].split()) or None,
        sex=SEXES.get(sex, sex) or None,
        stress=stress_value(row["stress"]),
        split=PARTS.get(row["split"].lower()),
        start=_seconds(row["start"]),
        end=_seconds(row["end"]),
        row=place,
    )
    for field, remedy in (
        ("stress", "yes or no"),
        ("split", "train, validation or test"),
        ("start", "seconds, or h:mm:ss"),
        ("end", "seconds, or h:mm:ss"),
    ):
        if row[field] and getattr(item, field) is None:
            return item.failing(f"its {field} reads {row[field]!r}. Write {remedy}.")
    if item.end is not None and item.end <= (item.start or 0):
        return item.failing(f"its end ({item.end:g} s) is not after its start ({item.start or 0:g} s). Correct them.")
    return item


def _seconds(cell: str) -> Seconds | None:
    if not cell or not (match := CLOCK.fullmatch(cell.lower().replace(",", "."))):
        return None
    hours, minutes, seconds = (float(part or 0) for part in match.groups())
    return total if math.isfinite(total := 3600 * hours + 60 * minutes + seconds) else None
