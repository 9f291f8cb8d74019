"""Labels and speakers from the recordings' names."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from emotune.corpora.item import Item
from emotune.errors import UserError


def with_pattern(
    items: Sequence[Item], field: str, pattern: str, folder: Path, spelling: Callable[[str], str] = str
) -> list[Item]:
    """`pattern` is searched in the stem or, if it has a slash, in the path below `folder`. Its first group counts."""
    key = f"data.{field}_pattern"
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise UserError(f"{key} is not a regular expression: {error}.") from None

    def found(item: Item) -> Item:
        if item.path is None:
            return item.failing(f"it names no recording for {key} to read. Fill in its path.")
        match = expression.search(searched(below(item.path, folder), pattern))
        if value := match and match[1 if expression.groups else 0]:
            return item.having(**{field: spelling(value)})
        return item.failing(f"its name does not match {key}. Rename it or widen the pattern.")

    return list(map(found, items))


def searched(path: Path, pattern: str) -> str:
    return path.as_posix() if "/" in pattern else path.stem


def below(path: Path, folder: Path) -> Path:
    return path.relative_to(folder) if path.is_relative_to(folder) else path
