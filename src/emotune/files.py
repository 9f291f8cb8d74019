"""Writing files whole or not at all."""

import csv
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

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
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        scratch.unlink(missing_ok=True)


def write_text(target: Path, text: str) -> None:
    with atomic(target) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace")


def write_json(target: Path, content: Any) -> None:
    write_text(target, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def write_csv(target: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    with atomic(target) as scratch, scratch.open("w", newline="", encoding="utf-8", errors="replace") as file:
        print_csv(file, columns, rows)


def print_csv(file: Any, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    writer = csv.writer(file)
    writer.writerow(columns)
    writer.writerows([_guard(row.get(column)) for column in columns] for row in rows)


def unguard(cell: str) -> str:
    """Undo the apostrophe that `write_csv` puts before text that looks like a formula."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def _guard(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value
