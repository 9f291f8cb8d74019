"""Writing files whole or not at all."""

import csv
import json
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

Rows = Iterable[Mapping[str, Any]]
# A spreadsheet would run such a cell. Guarded cells are guarded again, so that the guard can be undone.
FORMULA = re.compile(r"'*[=+\-@\t\r]")


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yields a scratch path for a file or folder, which takes `target`'s name only once it is complete."""
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield scratch
        scratch.replace(target)
    except BaseException:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        scratch.unlink(missing_ok=True)
        raise


def write_text(target: Path, text: str) -> None:
    with atomic(target) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace")


def write_json(target: Path, content: Any) -> None:
    write_text(target, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def write_table(target: Path, columns: Sequence[str], rows: Rows) -> None:
    """In the format that the name promises."""
    TABLE_WRITERS.get(target.suffix.lower(), write_csv)(target, columns, rows)


def write_csv(target: Path, columns: Sequence[str], rows: Rows, separator: str = ",") -> None:
    with atomic(target) as scratch, scratch.open("w", newline="", encoding="utf-8", errors="replace") as file:
        print_csv(file, columns, rows, separator)


def print_csv(file: Any, columns: Sequence[str], rows: Rows, separator: str = ",") -> None:
    writer = csv.writer(file, delimiter=separator)
    writer.writerow(map(_guard, columns))
    writer.writerows([_guard(row.get(column)) for column in columns] for row in rows)


def _write_json_lines(target: Path, columns: Sequence[str], rows: Rows) -> None:
    records = ({column: row.get(column) for column in columns} for row in rows)
    write_text(target, "".join(json.dumps(record, ensure_ascii=False, default=str) + "\n" for record in records))


def _write_workbook(target: Path, columns: Sequence[str], rows: Rows) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell

    def cell(value: Any) -> Any:
        if not isinstance(value, str | os.PathLike):
            return value
        text = Cell(sheet, 1, 1, ILLEGAL_CHARACTERS_RE.sub(" ", os.fspath(value)))
        text.data_type = "s"  # never a formula
        return text

    sheet = (workbook := Workbook(write_only=True)).create_sheet()
    sheet.append([cell(column) for column in columns])
    for row in rows:
        sheet.append([cell(row.get(column)) for column in columns])
    with atomic(target) as scratch:
        workbook.save(scratch)


TABLE_WRITERS: dict[str, Callable[[Path, Sequence[str], Rows], None]] = {
    ".csv": write_csv,
    ".txt": write_csv,
    ".tsv": partial(write_csv, separator="\t"),
    ".xlsx": _write_workbook,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
}


def unguard(cell: str) -> str:
    """Undo the apostrophe that `write_csv` puts before text that looks like a formula."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def _guard(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value
