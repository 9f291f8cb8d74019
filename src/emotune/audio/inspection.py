"""Checking every recording before any work is spent on it, and identifying each by its sound."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from emotune.audio.errors import AudioError
from emotune.audio.levels import frame_levels, percentile
from emotune.audio.preparation import AudioSettings
from emotune.audio.quality import Quality
from emotune.audio.reader import read, read_with_rate
from emotune.cache import Arrays, file_fingerprint, fingerprint
from emotune.code_identity import code_identity
from emotune.corpora.item import Item
from emotune.errors import UserError
from emotune.settings import Seconds, describe
from emotune.workspace import CachedWork, Workspace

# Limits on the clips that are kept for extraction, which would otherwise decode them again.
KEPT_BYTES, KEPT_CLIP_BYTES = 2**27, 2**20


class ClipInfo(NamedTuple):
    fingerprint: str
    """Of the decoded samples, so the same recording matches under another name or in another lossless format."""
    quality: Quality
    noise_floor_db: float
    """The quiet frames' level. This and the rest are from before trimming."""
    seconds: Seconds
    first: int
    last: int
    """The samples that trimming keeps."""
    source_rate: int = 0
    """The file's own, where there is a file."""

    @property
    def level_db(self) -> float:
        return self.quality.level_db

    @property
    def bandwidth_hz(self) -> float:
        return self.quality.bandwidth_hz

    @property
    def clipped_share(self) -> float:
        return self.quality.clipped_share


Inspected = tuple[np.ndarray | None, ClipInfo | AudioError]


def inspect_recordings(
    items: Sequence[Item], audio: AudioSettings, workspace: Workspace
) -> list[ClipInfo | AudioError | None]:
    """None for an item with no recording."""
    contents = {path: _content(path) for path in {item.path for item in items if not item.problem} if path}
    settings = fingerprint(code_identity(__name__, ignoring=["emotune.corpora"]), describe(audio))
    keys = [
        fingerprint(settings, contents[item.path], item.start, item.end) if item.path and not item.problem else ""
        for item in items
    ]
    requests = {key: item for key, item in zip(keys, items, strict=True) if key}
    found, room = {}, KEPT_BYTES - sum(clip.nbytes for clip in workspace.decoded.values())
    for key, (clip, info), _ in workspace.map(_Inspection(audio), requests, "clips"):
        found[key] = info
        if clip is not None and isinstance(info, ClipInfo) and (room := room - clip.nbytes) >= 0:
            workspace.decoded[info.fingerprint] = clip
    return [found.get(key) for key in keys]


def _content(path: Path) -> str:
    """A file that cannot be read stands for itself, and the reader says why."""
    try:
        return file_fingerprint(path) if path.is_file() else str(path)
    except OSError:
        return str(path)


@dataclass(frozen=True)
class _Inspection(CachedWork[Item, Inspected]):
    audio: AudioSettings

    title = "Checking recordings"

    def compute(self, requests: Sequence[Item]) -> list[Inspected]:
        return [self._inspected(item) for item in requests]

    def _inspected(self, item: Item) -> Inspected:
        try:
            assert item.path is not None
            samples, source_rate = read_with_rate(item.path, self.audio.rate, item.start, item.end)
            clip, info = inspect_clip(samples, self.audio)
            info = info._replace(source_rate=source_rate)
        except AudioError as error:
            return None, error
        return clip.copy() if clip.nbytes <= KEPT_CLIP_BYTES else None, info

    def packed(self, result: Inspected) -> Arrays | None:
        if isinstance(info := result[1], AudioError):
            return None
        digest = np.frombuffer(bytes.fromhex(info.fingerprint), np.uint8)
        return {"fingerprint": digest, "quality": np.array(info.quality), "measures": np.array(info[2:])}

    def unpacked(self, entry: Arrays) -> Inspected:
        floor, seconds, *counts = entry["measures"].tolist()
        quality = Quality(*entry["quality"].tolist())
        return None, ClipInfo(entry["fingerprint"].tobytes().hex(), quality, floor, seconds, *map(int, counts))


def inspect_clip(samples: np.ndarray, audio: AudioSettings) -> tuple[np.ndarray, ClipInfo]:
    """The trimmed clip, and what is known of it."""
    span, rate = audio.span(samples), audio.rate
    clip = samples[span]
    floor = float(percentile(frame_levels(samples, rate), 5))
    return clip, ClipInfo(fingerprint(clip), Quality.of(clip, rate), floor, len(samples) / rate, span.start, span.stop)


def read_item(item: Item, rate: int) -> np.ndarray:
    if item.path is None:
        raise AudioError("it names no recording. Fill in its path.")
    return read(item.path, rate, item.start, item.end)


class ClipRequest(NamedTuple):
    """An inspected clip, as it is handed to a worker."""

    item: Item
    fingerprint: str
    span: slice
    decoded: np.ndarray | None

    @classmethod
    def of(cls, item: Item, info: ClipInfo, workspace: Workspace) -> "ClipRequest":
        return cls(item, info.fingerprint, slice(info.first, info.last), workspace.decoded.get(info.fingerprint))

    def trimmed(self, audio: AudioSettings) -> np.ndarray:
        if self.decoded is not None:
            return self.decoded.copy()  # other requests share it, and a feature set may work in place
        samples = read_item(self.item, audio.rate)[self.span]
        if fingerprint(samples) != self.fingerprint:
            raise UserError(f"{self.item.name} changed while it was being read. Run the command again.")
        return samples
