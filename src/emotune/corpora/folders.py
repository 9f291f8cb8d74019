"""A folder of recordings for each label."""

import re
from pathlib import Path
from typing import ClassVar

from emotune.corpora.corpus import Corpus
from emotune.corpora.discovery import find_files
from emotune.corpora.item import Item
from emotune.corpora.labels import EMOTIONS, STRESS, Spelling, as_written, canonical
from emotune.corpora.manifest import PARTS
from emotune.errors import UserError
from emotune.settings import Count


class Folders(Corpus, frozen=True):
    speaker_pattern: str | None = None
    """Searched in the stem or, if it has a slash, in the path below the root. Its first group is the speaker."""
    label_level: Count | None = None
    """How many folders down the labels are. None works it out."""

    has_own_speakers: ClassVar[bool] = False

    def read_words(self, root: Path) -> list[Item]:
        return self.read(root, as_written)

    def read(self, root: Path, spelling: Spelling = canonical) -> list[Item]:
        paths = find_files(root)
        if not paths:
            raise UserError(f"{root} holds no recordings. Point data.path at the folder above the label folders.")
        try:
            pattern = re.compile(self.speaker_pattern) if self.speaker_pattern else None
        except re.error as error:
            raise UserError(f"data.speaker_pattern is not a regular expression: {error}.") from None
        folders = [tuple(map(spelling, path.parent.relative_to(root).parts)) for path in paths]
        labels = _names_at(folders, self.label_level - 1) if self.label_level else _label_names(folders)
        items = []
        for path, parts in zip(paths, folders, strict=True):
            label = next((part for part in reversed(parts) if part in labels), "")
            item = Item(label, path, split=next((PARTS[p] for p in parts if p in PARTS and p not in labels), None))
            item = item if label else item.failing("it is in no label's folder. Move it into one.")
            items.append(_with_speaker(item, path.relative_to(root), pattern) if pattern else item)
        return items


def _names_at(folders: list[tuple[str, ...]], depth: int) -> frozenset[str]:
    """Less any folder that holds its own neighbours again, which is a copy."""
    names = frozenset(parts[depth] for parts in folders if len(parts) > depth)
    return names - {parts[depth] for parts in folders if set(parts[depth + 1 :]) & (names - {*parts[: depth + 1]})}


def _label_names(folders: list[tuple[str, ...]]) -> frozenset[str]:
    """The level that names emotions, or else the only level that branches."""
    levels: dict[frozenset[str], int] = {}
    for depth in range(max(map(len, folders))):
        names = _names_at(folders, depth)
        if len(names) > 1 and not names <= PARTS.keys() and not any(names <= seen for seen in levels):
            levels[names] = depth + 1
    likely = [names for names in levels if names & {*EMOTIONS, STRESS}] or list(levels)
    if len(likely) > 1:
        options = " or ".join(f"{levels[names]} for {', '.join(sorted(names)[:3])}" for names in likely)
        raise UserError(f"Folders at several levels could be the labels. Set data.label_level: {options}.")
    return likely[0] if likely else frozenset(parts[-1] for parts in folders if parts)


def _with_speaker(item: Item, relative: Path, pattern: re.Pattern[str]) -> Item:
    if match := pattern.search(relative.as_posix() if "/" in pattern.pattern else relative.stem):
        return item.having(speaker=match[1 if pattern.groups else 0])
    return item.failing("its name does not match data.speaker_pattern. Rename it or widen the pattern.")
