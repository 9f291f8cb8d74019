"""Telling a published corpus by its files' names."""

import importlib
import pkgutil
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from emotune import corpora
from emotune.corpora.corpus import Corpus
from emotune.corpora.file_names import fields_of, go_together
from emotune.corpora.item import PARTS, Item
from emotune.corpora.labels import canonical
from emotune.corpora.patterns import searched
from emotune.corpora.reading import Reading

MATCHING_SHARE = 0.95


@cache
def recipes() -> dict[str, type[Corpus]]:
    """Those that say what their files are called, by their `data=` option, which is their module's name."""
    for module in pkgutil.iter_modules(corpora.__path__):
        importlib.import_module(f"{corpora.__name__}.{module.name}")
    own = [kind for kind in Corpus.__subclasses__() if kind.__module__.startswith(corpora.__name__)]
    return {kind.__module__.rpartition(".")[2]: kind for kind in own if kind.file_names or kind.tables}


def by_recordings(paths: Sequence[Path]) -> str | None:
    for option, kind in recipes().items():
        if (pattern := kind.file_names) and paths:
            matching = sum(bool(re.search(pattern, searched(path, pattern))) for path in paths)
            if matching >= MATCHING_SHARE * len(paths):
                return option
    return None


def by_tables(paths: Sequence[Path]) -> str | None:
    """For corpora of text."""
    names = {path.name.lower(): path for path in reversed(paths)}
    for option, kind in recipes().items():
        if not kind.file_names and names.keys() >= {*kind.tables}:
            with names[kind.tables[0]].open("rb") as file:
                if re.search(kind.first_line, file.readline(1 << 16).decode(errors="replace")):
                    return option
    return None


def recipe_explains(option: str, reading: Reading, recordings: Sequence[Path]) -> bool:
    """False when a user has sorted a known corpus's files into folders of their own labels, or their own split."""
    kind, root = recipes()[option], reading.path.absolute()
    if kind.usual_scenario == "words":  # its words may be in other files than the recordings, and need settings
        return True
    items = kind(name=option).read(root)
    paths = [item.path.relative_to(root) for item in items if item.path]
    for level in (field for field in fields_of(paths) if "/" in field.pattern):
        if all(value.lower() in PARTS for value in level.distinct):
            return False
        if level.names_emotions:
            if any(item.label != canonical(value) for item, value in zip(items, level.values, strict=True)):
                return False
        elif not _follow_from_names(items, level.values):
            return False
    if passed_over := len(recordings) - len(items):
        reading.remarks.append(f"{passed_over} other recordings, such as copies or videos, are passed over")
    return True


def _follow_from_names(items: Sequence[Item], folders: Sequence[str]) -> bool:
    """Whether these folders are one for each speaker, language or the like, or hold copies."""
    keys: list[Sequence[object]] = [
        [item.speaker for item in items],
        *zip(*(item.columns for item in items), strict=True),
    ]
    if all((item.speaker or "").lower() in folder.lower() for item, folder in zip(items, folders, strict=True)):
        return True
    is_copied = len({(item.speaker, item.path and item.path.stem) for item in items}) <= len(items) / 2
    return is_copied or any(go_together(key, folders) for key in keys)
