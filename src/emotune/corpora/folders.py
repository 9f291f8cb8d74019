"""A folder of recordings for each label."""

from pathlib import Path

from emotune.corpora.corpus import OwnCorpus
from emotune.corpora.discovery import find_files
from emotune.corpora.item import PARTS, Item
from emotune.corpora.labels import KNOWN, Spelling, canonical
from emotune.errors import UserError
from emotune.settings import Count


class Folders(OwnCorpus, frozen=True):
    label_level: Count | None = None
    """How many folders down the labels are. None works it out."""

    def read(self, root: Path, spelling: Spelling = canonical) -> list[Item]:
        paths = find_files(root)
        if not paths:
            raise UserError(f"{root} holds no recordings. Point data.path at the folder above the label folders.")
        folders = [tuple(map(spelling, path.parent.relative_to(root).parts)) for path in paths]
        labels = frozenset() if self.label_pattern else label_names(folders, self.label_level)
        items = []
        for path, parts in zip(paths, folders, strict=True):
            label = next((part for part in reversed(parts) if part in labels), "")
            item = Item(label, path, split=next((PARTS[p] for p in parts if p in PARTS and p not in labels), None))
            is_labelled = label or self.label_pattern
            items.append(item if is_labelled else item.failing("it is in no label's folder. Move it into one."))
        return items


def _names_at(folders: list[tuple[str, ...]], depth: int) -> frozenset[str]:
    """Less any folder that holds its own neighbours again, which is a copy."""
    names = frozenset(parts[depth] for parts in folders if len(parts) > depth)
    return names - {parts[depth] for parts in folders if set(parts[depth + 1 :]) & (names - {*parts[: depth + 1]})}


def label_names(folders: list[tuple[str, ...]], level: int | None) -> frozenset[str]:
    """Those at `level`, or at the level that names emotions, or else at the only level that branches."""
    if level:
        return _names_at(folders, level - 1)
    levels: dict[frozenset[str], int] = {}
    for depth in range(max(map(len, folders))):
        names = _names_at(folders, depth)
        if len(names) > 1 and not names <= PARTS.keys() and not any(names <= seen for seen in levels):
            levels[names] = depth + 1
    likely = [names for names in levels if 2 * len(names & KNOWN) > len(names)]
    likely = likely or [names for names in levels if names & KNOWN] or list(levels)
    if len(likely) > 1:
        options = " or ".join(f"{levels[names]} for {', '.join(sorted(names)[:3])}" for names in likely)
        raise UserError(f"Folders at several levels could be the labels. Set data.label_level: {options}.")
    return likely[0] if likely else frozenset(parts[-1] for parts in folders if parts)
