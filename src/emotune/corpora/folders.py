"""A folder of recordings for each label."""

import re
from collections import Counter
from pathlib import Path

from emotune.corpora.corpus import Corpus
from emotune.corpora.discovery import find_files
from emotune.corpora.item import Item
from emotune.corpora.labels import canonical
from emotune.errors import UserError


class Folders(Corpus, frozen=True):
    speaker_pattern: str | None = None
    """A regular expression searched in the file's stem. Its first group, or else all of the match, is the speaker."""

    def read(self, root: Path) -> list[Item]:
        paths = find_files(root)
        if not paths:
            raise UserError(f"{root} holds no recordings. Point data.path at the folder above the label folders.")
        try:
            pattern = re.compile(self.speaker_pattern) if self.speaker_pattern else None
        except re.error as error:
            raise UserError(f"data.speaker_pattern is not a regular expression: {error}.") from None
        return [_with_speaker(item, pattern) for item in _labelled(root, paths)]


def _labelled(root: Path, paths: list[Path]) -> list[Item]:
    folders = [tuple(map(canonical, path.parent.relative_to(root).parts)) for path in paths]
    labels = _label_names(folders)
    items = []
    for path, parts in zip(paths, folders, strict=True):
        label = next((part for part in reversed(parts) if part in labels), "")
        problem = None if label else "it is in no label's folder. Move it into one."
        items.append(Item(label, path, problem=problem))
    return items


def _label_names(folders: list[tuple[str, ...]]) -> set[str]:
    """The names at the first level that branches, less any folder that repeats its neighbours: a copy."""
    for depth in range(max(map(len, folders))):
        names = Counter(parts[depth] for parts in folders if len(parts) > depth)
        copies = {parts[depth] for parts in folders if set(parts[depth + 1 :]) & (names.keys() - {*parts[: depth + 1]})}
        if len(names) > 1:
            return names.keys() - copies
    return {parts[-1] for parts in folders if parts}


def _with_speaker(item: Item, pattern: re.Pattern[str] | None) -> Item:
    if pattern is None or item.path is None:
        return item
    if match := pattern.search(item.path.stem):
        return item.having(speaker=match[1 if pattern.groups else 0])
    return item.failing("its name does not match data.speaker_pattern. Rename it or widen the pattern.")
