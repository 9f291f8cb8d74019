"""A database in audEERING's audformat, as audb publishes them."""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from emotune.corpora.columns import FIELDS, find_columns
from emotune.corpora.corpus import TableCorpus
from emotune.corpora.item import PARTS, Item
from emotune.corpora.labels import Spelling, canonical
from emotune.corpora.manifest import table_items
from emotune.corpora.tables import Table, frame_table
from emotune.errors import UserError

HEADER = "db.yaml"
Span = tuple[str, Any, Any]
"""File, start and end. A whole file has neither time."""


class Audformat(TableCorpus, frozen=True):
    def read(self, root: Path, spelling: Spelling = canonical) -> list[Item]:
        return table_items(
            database_table(self.folder(root), self.columns), self.folder(root), self.columns, FIELDS, spelling
        )

    def folder(self, root: Path) -> Path:
        return root if root.is_dir() else root.parent


def database_table(folder: Path, columns: dict[str, Any]) -> Table:
    """Every table joined into one, with a row for each file or segment that has a label."""
    import pandas as pd

    cells: dict[Span, dict[str, Any]] = defaultdict(dict)
    disputed = set()
    for span, name, value in _cells(_load(folder)):
        if cells[span].setdefault(name, value) != value:
            disputed.add(name)

    def joined(spans: list[Span]) -> Table:
        rows = [
            cells.get((file, None, None), {})
            | cells[file, start, end]
            | ({"path": file} if start is None else {"path": file, "start": start, "end": end})
            for file, start, end in spans
        ]
        table = frame_table(pd.DataFrame(rows), str(folder / HEADER))
        table.places = [HEADER] * len(spans)
        return table

    table = joined([*cells])
    found = find_columns(table, columns)
    read = {field: table.names[column] for field, column in found.items()}
    if clashing := [read[field] for field in ("label", "speaker", "split") if read.get(field) in disputed]:
        remedy = "Pass data.columns.split=null" if clashing[0] == read.get("split") else "Drop one of those tables"
        raise UserError(f"The tables of {folder / HEADER} disagree on the {clashing[0]} of some files. {remedy}.")
    label = read.get("label") or read.get("stress")
    return joined([span for span in cells if label in cells[span]]) if label else table


def _load(folder: Path) -> Any:
    try:
        import audformat
    except ImportError:
        raise UserError(f"{folder} is an audformat database. Run: pip install 'emotune[audformat]'") from None

    # audformat would run code from a pickled table or a tagged header, so it gets neither.
    with tempfile.TemporaryDirectory() as scratch:
        try:
            yaml.safe_load((folder / HEADER).read_bytes())
            for file in (folder / HEADER, *folder.glob("db.*.csv"), *folder.glob("db.*.parquet")):
                shutil.copy(file, scratch)
            return audformat.Database.load(scratch, load_data=True)
        except (OSError, yaml.YAMLError, ValueError, KeyError, TypeError, RuntimeError) as error:
            cause = str(error).replace(scratch, str(folder)).partition("\n")[0]
            raise UserError(
                f"{folder / HEADER} cannot be read as an audformat database ({cause}). "
                "Save it again, with its tables as CSV or Parquet."
            ) from None


def _cells(database: Any) -> Iterator[tuple[Span, str, Any]]:
    import pandas as pd

    for table in database.tables.values():
        frame = table.get()
        spans: list[Span] = [(file, None, None) for file in table.files]
        if table.is_segmented:
            spans = [
                (file, None, None) if pd.isna(end) and not start else (file, start, None if pd.isna(end) else end)
                for file, start, end in frame.index
            ]
        if table.split is not None and table.split.type in PARTS:
            yield from ((span, "split", table.split.type) for span in spans)
        for name, column in table.columns.items():
            # A scheme may say more of each label: a speaker's age, or the words of a numbered sentence.
            labels = column.scheme.labels_as_list if column.scheme is not None else []
            details = _details(database, column.scheme) if labels else {}
            for span, value in zip(spans, frame[name], strict=True):
                if not pd.isna(value):
                    more = details.get(value)
                    is_text = isinstance(more, str) and name in ("text", "transcription")
                    yield span, name, more if is_text else value
                    if isinstance(more, dict):
                        yield from ((span, key, cell) for key, cell in more.items() if key != name and cell is not None)


def _details(database: Any, scheme: Any) -> dict[Any, Any]:
    if scheme.uses_table:
        frame = database[scheme.labels].get()
        return dict(frame.astype(object).where(frame.notna(), None).to_dict("index"))
    return scheme.labels if isinstance(scheme.labels, dict) else {}
