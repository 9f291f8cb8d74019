"""Checking every recording before any work is spent on it, and identifying each by its sound."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from emotune.audio.preparation import AudioSettings, active_level, bandwidth
from emotune.audio.reader import AudioError, read
from emotune.cache import Cache, file_fingerprint, fingerprint
from emotune.corpora.item import Item
from emotune.parallel import chunked, map_unordered
from emotune.settings import Seconds, describe
from emotune.terminal import progress

SURVEY_VERSION = 2
# Limits on the clips that are kept for extraction, which would otherwise decode them again.
KEPT_BYTES, KEPT_CLIP_BYTES = 2**27, 2**20


class Sound(NamedTuple):
    fingerprint: str
    """Of the decoded samples, so the same recording matches under another name or in another lossless format."""
    level_db: float
    bandwidth_hz: float
    seconds: Seconds
    """Before trimming."""


@dataclass(frozen=True)
class Workspace:
    cache: Cache
    workers: int | None = None
    decoded: dict[str, np.ndarray] = field(default_factory=dict)
    """Trimmed clips by their fingerprint, from the survey until the next extraction."""


def survey(items: Sequence[Item], audio: AudioSettings, workspace: Workspace) -> list[Sound | AudioError | None]:
    """None for an item with no recording."""
    cache = workspace.cache.section("survey")
    recorded = [index for index, item in enumerate(items) if item.path and not item.problem]
    paths = {items[index].path for index in recorded}
    contents = {path: _content(path) for path in paths if path}
    settings = fingerprint(SURVEY_VERSION, describe(audio))
    found: list[Sound | AudioError | None] = [None] * len(items)
    pending = []
    for index in recorded:
        item = items[index]
        key = fingerprint(settings, contents[item.path], item.start, item.end)  # type: ignore[index]
        if entry := cache.get(key):
            found[index] = Sound(entry["fingerprint"].tobytes().hex(), *entry["measures"].tolist())
        else:
            pending.append((index, item, key))
    room = KEPT_BYTES - sum(clip.nbytes for clip in workspace.decoded.values())
    with progress("Checking recordings", len(pending)) as advance:
        for chunk, results in map_unordered(partial(_examine, audio, cache), chunked(pending, 32), workspace.workers):
            for (index, _, _), (clip, sound) in zip(chunk, results, strict=True):
                found[index] = sound
                if clip is not None and isinstance(sound, Sound) and (room := room - clip.nbytes) >= 0:
                    workspace.decoded[sound.fingerprint] = clip
            advance(len(chunk))
    return found


def _content(path: Path) -> str | None:
    try:
        return file_fingerprint(path) if path.is_file() else None
    except OSError:  # the reader says why
        return None


def _examine(
    audio: AudioSettings, cache: Cache, chunk: Sequence[tuple[int, Item, str]]
) -> list[tuple[np.ndarray | None, Sound | AudioError]]:
    results: list[tuple[np.ndarray | None, Sound | AudioError]] = []
    for _, item, key in chunk:
        try:
            clip, sound = listen(read_item(item, audio.rate), audio)
        except AudioError as error:
            results.append((None, error))
            continue
        cache.put(
            key, {"fingerprint": np.frombuffer(bytes.fromhex(sound[0]), np.uint8), "measures": np.array(sound[1:])}
        )
        results.append((clip.copy() if clip.nbytes <= KEPT_CLIP_BYTES else None, sound))
    return results


def listen(samples: np.ndarray, audio: AudioSettings) -> tuple[np.ndarray, Sound]:
    """The trimmed clip, and what is known of it."""
    clip, rate = audio.trimmed(samples), audio.rate
    return clip, Sound(fingerprint(clip), active_level(clip, rate), bandwidth(clip, rate), len(samples) / rate)


def read_item(item: Item, rate: int) -> np.ndarray:
    if item.path is None:
        raise AudioError("it names no recording. Fill in its path.")
    return read(item.path, rate, item.start, item.end)
