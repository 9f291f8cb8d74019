"""Reading CSV, TSV, xlsx, JSON Lines and DataFrames as people save them. Every cell stays text."""

import csv
import io
import json
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from emotune.corpora.decoding import decode
from emotune.corpora.labels import plain
from emotune.errors import UserError
from emotune.files import unguard

TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".xlsx", ".jsonl", ".ndjson"})
MAX_BYTES = 256 * 2**20
MAX_ROWS = 2_000_000
HEADER_WITHIN = 30
SEPARATORS = ",;\t|"

NumberedCells = Iterator[tuple[int, Sequence[str]]]
HeaderScore = Callable[[Sequence[str]], int]
"""How much a line looks like the header. 0 for not at all."""


@dataclass
class Table:
    source: str
    names: list[str]
    rows: list[list[str]] = field(default_factory=list)
    places: list[str] = field(default_factory=list)
    """Where each row is, for messages."""
    nested: set[str] = field(default_factory=set)
    """The columns in which a cell holds several values."""

    def values(self, column: int) -> set[str]:
        return {row[column] for row in self.rows} - {""}


def column_key(name: str) -> str:
    return "_".join(plain(name).lower().replace("_", " ").split())


def read_table(path: Path, score: HeaderScore | None = None, names: Sequence[str] = ()) -> Table:
    """The header is the line of highest `score`. `names` stands in for the header that a TSV file lacks."""
    _check_size(path)
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        return _json_table(path)
    names, body = _header_and_body(path, score) if score else (names, _cells(decode(path), "\t"))
    table, width, number = Table(str(path), [name.strip() for name in names]), len(names), 1
    keys = [column_key(name) for name in names]
    try:
        for number, cells in body:
            row = [unguard(cell.strip()) for cell in cells]
            if path.suffix.lower() != ".xlsx" and any(row[width:]):
                raise UserError(
                    f"{path} row {number} has more cells than the header. Quote text that holds the separator."
                )
            # Joined files repeat the header.
            is_header = 1 < width == len(row) and all(column_key(c) == key for c, key in zip(row, keys, strict=True))
            if any(row) and not is_header:
                _append(table, row[:width] + [""] * (width - len(row)), f"{path.name} row {number}")
    except csv.Error as error:
        raise UserError(f"{path} is malformed after row {number}: {error}. Look for a stray quotation mark.") from None
    return table


def frame_table(frame: Any, source: str = "The DataFrame") -> Table:
    """A row for each of a DataFrame's, blank ones too."""
    cells = frame.astype(object).where(frame.notna(), None)
    rows = [[_text(value).strip() for value in row] for row in cells.itertuples(index=False, name=None)]
    return Table(source, [str(name) for name in frame.columns], rows, [f"row {n + 1}" for n in range(len(rows))])


def _append(table: Table, row: list[str], place: str) -> None:
    if len(table.rows) == MAX_ROWS:
        raise UserError(f"{table.source} has more than {MAX_ROWS:,} rows, which is the limit. Use a part of it.")
    table.rows.append(row)
    table.places.append(place)


def _check_size(path: Path) -> None:
    if not path.is_file():
        raise UserError(f"{path} is not a file. Name a table: CSV, TSV, xlsx or JSON Lines.")
    size = path.stat().st_size
    if path.suffix.lower() == ".xlsx":
        if not zipfile.is_zipfile(path):
            raise UserError(f"{path} is not an xlsx workbook, or is damaged. Save it again.")
        with zipfile.ZipFile(path) as workbook:
            size = sum(member.file_size for member in workbook.infolist())
    if size > MAX_BYTES:
        raise UserError(f"{path} holds {size >> 20} MB; the limit is {MAX_BYTES >> 20} MB. Use a part of it.")


def _cells(text: str, separator: str) -> NumberedCells:
    csv.field_size_limit(MAX_BYTES)
    # Tab-separated files are often written with no quoting at all, so a quote that opens a cell may be plain text.
    quoting: Literal[0, 3] = csv.QUOTE_NONE if separator == "\t" and not _is_well_quoted(text) else csv.QUOTE_MINIMAL
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True)
    return enumerate(reader, 1)


def _is_well_quoted(text: str) -> bool:
    try:
        rows = csv.reader(io.StringIO(text, newline=""), delimiter="\t", strict=True)
        return not any("\t" in cell and "\n" in cell for row in rows for cell in row)
    except csv.Error:
        return False


def _header_and_body(path: Path, score: HeaderScore) -> tuple[Sequence[str], NumberedCells]:
    if path.suffix.lower() == ".xlsx":
        sheets = _sheets(path)
        tops = [[cells for _, cells in sheet[:HEADER_WITHIN]] for sheet in sheets]
    else:
        text = decode(path)
        lines = list(islice(io.StringIO(text[: 2**16], newline=""), HEADER_WITHIN))
        tops = [[next(csv.reader([line], delimiter=s, skipinitialspace=True)) for line in lines] for s in SEPARATORS]
    # The best line under any separator or on any sheet is the header. Failing that, the first of the widest is.
    found = [
        (points := score(cells), 0 if points else sum(map(bool, cells)), -line, -which)
        for which, top in enumerate(tops)
        for line, cells in enumerate(top)
    ]
    if not found:
        raise UserError(f"{path} is empty. Add a header, and a row for each recording or text.")
    line, which = (-value for value in max(found)[2:])
    if path.suffix.lower() == ".xlsx":
        return tops[which][line], iter(sheets[which][line + 1 :])
    below = _cells(text[sum(map(len, lines[: line + 1])) :], SEPARATORS[which])
    return tops[which][line], ((number + line + 1, cells) for number, cells in below)


def _sheets(path: Path) -> list[list[tuple[int, Sequence[str]]]]:
    import openpyxl

    try:
        workbook = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except (KeyError, OSError, zipfile.BadZipFile):
        raise UserError(f"{path} is not an xlsx workbook, or is damaged. Save it again.") from None
    sheets: list[list[tuple[int, Sequence[str]]]] = []
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()
        sheets.append([(n, [_text(value) for value in row]) for n, row in enumerate(sheet.values, 1)])
    workbook.close()
    return sheets


def _json_table(path: Path) -> Table:
    table, columns = Table(str(path), []), dict[str, int]()
    for number, record in _json_records(path):
        row = [""] * len(columns)
        for name, value in record:
            if (column := columns.setdefault(column_key(name), len(columns))) == len(row):
                table.names.append(name)
                row.append("")
            if isinstance(value, list | dict):
                table.nested.add(table.names[column])
            row[column] = _text(value).strip()
        _append(table, row, f"{path.name} row {number}")
    for row in table.rows:
        row += [""] * (len(columns) - len(row))
    return table


def _json_records(path: Path) -> Iterator[tuple[int, Iterable[tuple[str, Any]]]]:
    for number, line in enumerate(io.StringIO(decode(path), newline=""), 1):
        if line.strip():
            try:
                yield number, json.loads(line).items()
            except (ValueError, AttributeError, RecursionError):
                raise UserError(f"{path} row {number} is not a JSON object. Write one object a line.") from None


def _text(value: object) -> str:
    """A typed cell as it would be written. Tools that turn a column into floats write NaN for gaps and 3.0 for 3."""
    if isinstance(value, float) and (value != value or value.is_integer()):
        return "" if value != value else str(int(value))
    return "" if value is None else str(value)
