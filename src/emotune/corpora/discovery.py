"""Finding a corpus's files at any depth, among the litter that archives and file managers leave."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from emotune.errors import UserError

_SUFFIXES = """wav wave w64 rf64 bwf flac wv tta ape mp2 mp3 mpa ogg oga opus spx m4a m4b aac ac3 eac3 dts aif aiff
aifc au snd caf sph nist voc gsm g722 amr awb wma 3gp 3g2 mp4 m4v mov mkv mka webm avi wmv asf ogv flv f4v mpg mpeg
vob ts mts m2ts mxf"""
MEDIA_SUFFIXES = frozenset(f".{suffix}" for suffix in _SUFFIXES.split())


def find_files(root: Path, suffixes: Collection[str] = MEDIA_SUFFIXES) -> list[Path]:
    """In a fixed order, shallowest first. Links to folders are followed once."""
    found, seen = [], set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(".") and name != "__MACOSX")
        paths = (Path(folder, name) for name in names if not name.startswith("."))
        found += [path for path in paths if path.suffix.lower() in suffixes]
    return sorted(found, key=lambda path: (len(path.parts), path.parts))


def find_named(root: Path, pattern: str, example: str) -> Iterator[tuple[Path, re.Match[str]]]:
    """Recordings whose `folder/stem` ends in `pattern`, in any letter case."""
    expression = re.compile(f"(?:^|/)(?:{pattern})$", re.IGNORECASE)
    matches = [(path, expression.search(f"{path.parent.name}/{path.stem}")) for path in find_files(root)]
    if not any(match for _, match in matches):
        raise UserError(f"{root} has no recording named like {example}. Point data.path at the corpus's folder.")
    return ((path, match) for path, match in matches if match)


def find_table(root: Path, name: str) -> Path:
    for path in find_files(root, {Path(name).suffix}):
        if path.name.lower() == name:
            return path
    raise UserError(f"{root} has no {name}. Point data.path at the corpus's folder.")
