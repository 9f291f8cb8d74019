"""Finding the clips that hold one recording: at another gain or rate, in another codec, or cut from one another."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from emotune.audio import matching
from emotune.audio.inspection import ClipRequest
from emotune.audio.matching import Landmarks
from emotune.audio.preparation import AudioSettings
from emotune.cache import Arrays, file_fingerprint, fingerprint
from emotune.dataset.neighbours import components, near_pairs
from emotune.settings import Seconds
from emotune.workspace import CachedWork, Workspace

# Of a code's 256 bits, in which unrelated sounds differ by half: for the closest landmarks of two clips, and for the
# closer third of those that then overlap.
CLOSEST_BITS, OVERLAP_BITS = 80, 90
TRIES = 3


class Pair(NamedTuple):
    first: ClipRequest
    second: ClipRequest
    offset: Seconds


def join_copies(
    clips: Sequence[ClipRequest], groups: np.ndarray, audio: AudioSettings, workspace: Workspace
) -> np.ndarray:
    """`groups`, a number below `len(clips)` for each clip, with those joined that share a recording.

    In each round every group tries its likeliest few partners, so the work stays linear however many clips are alike.
    """
    if len(np.unique(groups)) < 2:
        return groups
    marking, comparing = _Marking(audio), _Comparing(audio)
    keys = [fingerprint(marking.identity, clip.fingerprint) for clip in clips]
    found = {key: own for key, own, _ in workspace.map(marking, dict(zip(keys, clips, strict=True)), "landmarks")}
    marks = [found[key] for key in keys]
    ends, offsets = candidates(marks, groups)
    while len(ends):
        tried, requests, links = _likeliest(groups[ends]), {}, {}
        for row in tried[np.argsort(ends[tried, 0], kind="stable")]:  # a long clip is then decoded once for its cuts
            (first, second), offset = ends[row], float(offsets[row])
            if _overlap_is_alike(marks[first], marks[second], offset):
                key = fingerprint(keys[first], keys[second], offset)
                requests[key], links[key] = Pair(clips[first], clips[second], offset), groups[ends[row]]
        joined = [links[key] for key, is_same, _ in workspace.map(comparing, requests, "landmarks") if is_same]
        if not joined:
            break
        groups = components(len(clips), *np.transpose(joined))[groups]
        is_left = groups[ends[:, 0]] != groups[ends[:, 1]]
        is_left[tried] = False
        ends, offsets = ends[is_left], offsets[is_left]
    return groups


def candidates(marks: Sequence[Landmarks], groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of clips (pairs, 2), the likeliest first, and each one's offset. The longer clip is a pair's first."""
    counts = np.array([len(own.places) for own in marks])
    owners, places = np.repeat(np.arange(len(marks)), counts), np.concatenate([own.places for own in marks])
    *rows, bits = near_pairs(np.concatenate([own.codes for own in marks]), groups[owners], CLOSEST_BITS)
    pairs = np.column_stack(rows)[np.argsort(bits, kind="stable")]
    pairs = np.where(np.diff(counts[owners[pairs]]) > 0, pairs[:, ::-1], pairs)
    pairs = pairs[np.sort(np.unique(owners[pairs] @ [len(marks), 1], return_index=True)[1])]
    return owners[pairs], places[pairs] @ [1, -1]


def _likeliest(ends: np.ndarray) -> np.ndarray:
    """The rows of `ends` (pairs, 2) that are among some group's first `TRIES`."""
    order = np.argsort(ends, None, kind="stable")
    ordered = ends.ravel()[order]
    return np.unique(order[np.arange(len(order)) - np.searchsorted(ordered, ordered) < TRIES] // 2)


def _overlap_is_alike(first: Landmarks, second: Landmarks, offset: Seconds) -> bool:
    """A test that needs no decoding: two long clips may share one landmark by chance, but not a third of them."""
    nearest = np.interp(second.places + offset, first.places, np.arange(len(first.places))).round().astype(int)
    is_within = np.abs(second.places + offset - first.places[nearest]) < matching.WINDOW / matching.RATE / 2
    bits = np.bitwise_count(first.codes[nearest] ^ second.codes).sum(1)[is_within]
    return bool(np.mean(bits <= OVERLAP_BITS) >= 1 / 3)


@dataclass(frozen=True)
class _Marking(CachedWork[ClipRequest, Landmarks]):
    audio: AudioSettings

    title = "Looking for copies"

    @cached_property
    def identity(self) -> str:
        return fingerprint(file_fingerprint(Path(matching.__file__)), self.audio.rate)

    def compute(self, requests: Sequence[ClipRequest]) -> list[Landmarks]:
        return [matching.landmarks(_band(clip, self.audio)) for clip in requests]

    def packed(self, result: Landmarks) -> Arrays:
        return result._asdict()

    def unpacked(self, entry: Arrays) -> Landmarks:
        return Landmarks(**entry)


@dataclass(frozen=True)
class _Comparing(CachedWork[Pair, bool]):
    audio: AudioSettings

    title = "Comparing like clips"

    def compute(self, requests: Sequence[Pair]) -> list[bool]:
        clips = {clip.fingerprint: clip for pair in requests for clip in (pair.first, pair.second)}
        bands = {key: _band(clip, self.audio) for key, clip in clips.items()}
        return [matching.is_same_sound(bands[a.fingerprint], bands[b.fingerprint], offset) for a, b, offset in requests]

    def packed(self, result: bool) -> Arrays:
        return {"is_same": np.array([result])}

    def unpacked(self, entry: Arrays) -> bool:
        return bool(entry["is_same"][0])


def _band(clip: ClipRequest, audio: AudioSettings) -> np.ndarray:
    return matching.narrowband(clip.trimmed(audio), audio.rate)
