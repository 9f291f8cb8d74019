"""A table with a row for each recording or text."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from emotune.corpora.columns import FIELDS, Columns, find_columns, header_score, listed, other_columns, time_unit
from emotune.corpora.corpus import TableCorpus
from emotune.corpora.item import PARTS, Item, sex_value
from emotune.corpora.labels import Spelling, canonical, stress_value
from emotune.corpora.roots import find_recordings
from emotune.corpora.tables import Table, frame_table, read_table
from emotune.corpora.times import OPEN_ENDS, seconds
from emotune.errors import UserError
from emotune.settings import Seconds

TIMES = ("start", "end", "duration")


class Manifest(TableCorpus, frozen=True):
    may_lack_audio: ClassVar[bool] = True

    root: str | None = None
    """The folder that the table's paths start from. None works it out."""

    def read(self, root: Path, spelling: Spelling = canonical) -> list[Item]:
        table = read_table(root, header_score(self.columns))
        return table_items(table, self.folder(root), self.columns, FIELDS, spelling, self.root is not None)

    def folder(self, root: Path) -> Path:
        return self.companion("root", root) if self.root is not None else root.parent


def read_manifest(
    table: Path, columns: Columns | None = None, fields: Sequence[str] = FIELDS, spelling: Spelling = canonical
) -> list[Item]:
    return table_items(read_table(table, header_score(columns)), table.parent, columns, fields, spelling)


def read_frame(
    frame: Any, columns: Columns | None = None, fields: Sequence[str] = FIELDS, spelling: Spelling = canonical
) -> list[Item]:
    """An item for each row of a DataFrame, whose paths start from the working folder."""
    return table_items(frame_table(frame), Path.cwd(), columns, fields, spelling)


def table_items(
    table: Table,
    folder: Path,
    columns: Columns | None,
    fields: Sequence[str] = FIELDS,
    spelling: Spelling = canonical,
    is_root_given: bool = False,
) -> list[Item]:
    found = find_columns(table, columns, fields)
    if not found.keys() & {"path", "text"}:
        raise UserError(
            f"{table.source} has no column named path or text. {listed(table)} "
            "Add a header row, or map yours, as in data.columns.path=NAME."
        )
    if not table.rows:
        raise UserError(f"{table.source} has no rows. Add one for each recording or text.")
    paths = find_recordings(table.values(found["path"]), folder, is_root_given) if "path" in found else {}
    units = {field: time_unit(table, found[field]) for field in TIMES if field in found}
    others, blank = other_columns(table, found), dict.fromkeys((*FIELDS, *TIMES), "")
    label = table.names[found["label"]] if "label" in found else None
    return [
        _item(blank | {field: row[column] for field, column in found.items()}, paths, units, spelling).having(
            row=place, label_column=label, columns=tuple((name, row[column]) for name, column in others.items())
        )
        for place, row in zip(table.places, table.rows, strict=True)
    ]


def _item(row: dict[str, str], paths: Mapping[str, Path], units: Mapping[str, Seconds], spelling: Spelling) -> Item:
    times = {field: seconds(row[field], unit) for field, unit in units.items()}
    start, duration = times.get("start"), times.get("duration")
    item = Item(
        spelling(row["label"]),
        paths.get(row["path"]),
        text=row["text"] or None,
        speaker=" ".join(row["speaker"].split()) or None,
        sex=sex_value(row["sex"]),
        stress=stress_value(row["stress"]),
        split=PARTS.get(row["split"].lower()),
        start=start,
        end=times.get("end") if duration is None else (start or 0) + duration,
    )
    for field, remedy in (("stress", "yes or no"), ("split", "train, validation or test")):
        if row[field] and getattr(item, field) is None:
            return item.failing(f"its {field} reads {row[field]!r}. Write {remedy}.")
    for field, time in times.items():
        if time is None and row[field].lower() not in OPEN_ENDS:
            return item.failing(f"its {field} reads {row[field]!r}. Write seconds, or h:mm:ss.")
    if item.end is not None and item.end <= (item.start or 0):
        return item.failing(f"its end ({item.end:g} s) is not after its start ({item.start or 0:g} s). Correct them.")
    return item
