"""Finding the recordings that a table names."""

import os
import shlex
from collections import Counter, defaultdict
from collections.abc import Collection
from pathlib import Path

from emotune.corpora.discovery import MEDIA_SUFFIXES, find_files
from emotune.errors import UserError

AUDIO_FOLDERS = ("", "wav", "wavs", "audio", "clips", "recordings")


def find_recordings(cells: Collection[str], folder: Path, is_given: bool = False) -> dict[str, Path]:
    """The file that each cell names: relative to `folder`, or below it. Unless it `is_given`, also near it."""
    names = {cell: Path(cell.replace("\\", "/")) for cell in cells}
    paths = {cell: (folder / name).absolute() for cell, name in names.items()}
    relative = {cell: name for cell, name in names.items() if not name.is_absolute()}
    # One file that is where the table says shows that the others are missing, not elsewhere.
    if not relative or any(map(os.path.isfile, paths.values())):
        return paths
    found = _below(relative, folder)
    if not found and not is_given:
        roots = dict.fromkeys([Path.cwd(), *(folder.absolute().parent / name for name in AUDIO_FOLDERS)])
        found = {
            cell: places
            for cell, name in relative.items()
            if (places := [(root, root / name) for root in roots if os.path.isfile(root / name)])  # noqa: PTH113
        }
    return paths | _chosen(found)


def _below(names: dict[str, Path], folder: Path) -> dict[str, list[tuple[Path, Path]]]:
    """For each cell, the files whose paths end as it does, with or without the extension, and their roots."""
    depths, endings = {len(name.parts) for name in names.values()}, defaultdict(list)
    for file in find_files(folder.absolute()):
        for depth in depths & {*range(1, len(file.parts))}:
            for last in (file.name, file.stem):
                endings[*file.parts[-depth:-1], last].append((file.parents[depth - 1], file))
    found = {}
    for cell, name in names.items():
        # A corpus that was converted to another format keeps its old table.
        stem = name.stem if name.suffix.lower() in MEDIA_SUFFIXES else name.name
        if places := endings.get(name.parts) or endings.get((*name.parts[:-1], stem)):
            found[cell] = places
    return found


def _chosen(found: dict[str, list[tuple[Path, Path]]]) -> dict[str, Path]:
    counts = Counter(root for places in found.values() for root, _ in places)
    if len(whole := [root for root, count in counts.items() if count >= len(found)]) == 1:
        found = {cell: [place for place in places if place[0] in whole] or places for cell, places in found.items()}
    for cell, places in found.items():
        if len(places) > 1:
            options = " or ".join(dict.fromkeys(shlex.quote(f"data.root={root}") for root, _ in places[:4]))
            remedy = f"Choose with {options}" if len(whole) > 1 else "Write more of each path in the table"
            raise UserError(f"{cell} could be {places[0][1]} or {places[1][1]}. {remedy}.")
    return {cell: places[0][1] for cell, places in found.items()}
