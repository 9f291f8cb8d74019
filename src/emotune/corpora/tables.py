"""Reading CSV, TSV, xlsx and JSON Lines as people save them. Every cell stays text."""

import csv
import io
import json
import math
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Literal

from emotune.errors import UserError
from emotune.files import unguard

TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".xlsx", ".jsonl", ".ndjson"})
MAX_BYTES = 256 * 2**20
MAX_ROWS = 2_000_000
HEADER_WITHIN = 30
SEPARATORS = ",;\t|"
# Tried in order when there is no byte-order mark. Detectors that guess misread short UTF-8 tables.
ENCODINGS = ["utf-8", "cp1252"]

Row = dict[str, str]
NumberedCells = Iterator[tuple[int, Sequence[str]]]


def column_key(name: str) -> str:
    return "_".join(name.lower().replace("_", " ").split())


def read_table(
    path: Path, any_of: Collection[str], wanted: Collection[str], names: Sequence[str] | None = None
) -> Iterator[tuple[str, Row]]:
    """Yields each row's place and its `wanted` cells, by `column_key`.

    The header is the first line with one of the columns `any_of`. `names` stands in for a header the file lacks.
    """
    _check_size(path)
    number = 1
    try:
        if path.suffix.lower() in (".jsonl", ".ndjson"):
            rows = _json_rows(path, wanted)
        elif names:
            rows = _keyed(path, _cells(_decode(path), "\t"), names, wanted)
        else:
            rows = _headed_rows(path, any_of, wanted)
        for count, (number, row) in enumerate(rows):
            if count == MAX_ROWS:
                raise UserError(f"{path} has more than {MAX_ROWS:,} rows, which is the limit. Use a part of it.")
            yield f"{path.name} row {number}", row
    except csv.Error as error:
        raise UserError(f"{path} is malformed after row {number}: {error}. Look for a stray quotation mark.") from None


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


def _decode(path: Path) -> str:
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(path.read_bytes(), user_encodings=ENCODINGS).unicode_markup or ""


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


def _headed_rows(path: Path, any_of: Collection[str], wanted: Collection[str]) -> Iterator[tuple[int, Row]]:
    def known(cells: Iterable[str]) -> int:
        keys = set(map(column_key, cells))
        return len(keys & {*wanted}) if keys & {*any_of} else 0

    if path.suffix.lower() == ".xlsx":
        sheets = _sheets(path)
        tops = [[cells for _, cells in sheet[:HEADER_WITHIN]] for sheet in sheets]
    else:
        text = _decode(path)
        lines = list(islice(io.StringIO(text[: 2**16], newline=""), HEADER_WITHIN))
        tops = [[next(csv.reader([line], delimiter=s, skipinitialspace=True)) for line in lines] for s in SEPARATORS]
    # The line that names most known columns, under any separator or on any sheet, is the header.
    found = [(known(cells), -line, -which) for which, top in enumerate(tops) for line, cells in enumerate(top)]
    score, line, which = (abs(value) for value in max(found, default=(0, 0, 0)))
    if not score:
        raise UserError(
            f"{path} has no column named {' or '.join(any_of)}. "
            "Add a header row, or map yours, as in data.columns.path=NAME."
        )
    if path.suffix.lower() == ".xlsx":
        body: NumberedCells = iter(sheets[which][line + 1 :])
    else:
        below = _cells(text[sum(map(len, lines[: line + 1])) :], SEPARATORS[which])
        body = ((number + line + 1, cells) for number, cells in below)
    return _keyed(path, body, [column_key(cell) for cell in tops[which][line]], wanted)


def _keyed(path: Path, body: NumberedCells, keys: Sequence[str], wanted: Collection[str]) -> Iterator[tuple[int, Row]]:
    if repeated := [key for key in wanted if keys.count(key) > 1]:
        raise UserError(f"{path} has two columns named {repeated[0]}. Remove or rename one.")
    places = {key: place for place, key in enumerate(keys) if key in wanted}
    for number, cells in body:
        if not any(cell.strip() for cell in cells):
            continue
        if path.suffix.lower() != ".xlsx" and any(cell.strip() for cell in cells[len(keys) :]):
            raise UserError(f"{path} row {number} has more cells than the header. Quote text that holds the separator.")
        row = {key: unguard(cells[place].strip()) if place < len(cells) else "" for key, place in places.items()}
        if len(keys) == 1 or list(map(column_key, cells)) != list(keys):  # joined files repeat the header
            yield number, row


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


def _json_rows(path: Path, wanted: Collection[str]) -> Iterator[tuple[int, Row]]:
    for number, line in enumerate(io.StringIO(_decode(path), newline=""), 1):
        if line.strip():
            try:
                record = {column_key(key): value for key, value in json.loads(line).items()}
            except (ValueError, AttributeError, RecursionError):
                raise UserError(f"{path} row {number} is not a JSON object. Write one object a line.") from None
            if nested := [key for key in wanted if isinstance(record.get(key), list | dict)]:
                raise UserError(f"{path} row {number} has several values for {nested[0]}. Give one.")
            yield number, {key: _text(record[key]).strip() for key in wanted if key in record}


def _text(value: object) -> str:
    """A typed cell as it would be written. Tools that turn a column into floats write NaN for gaps and 3.0 for 3."""
    if isinstance(value, float) and (math.isnan(value) or value.is_integer()):
        return "" if math.isnan(value) else str(int(value))
    return "" if value is None else str(value)
