"""From what a user hands over to the clips and texts to be labelled."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from emotune.audio.activity import speech_segments
from emotune.audio.reader import MAX_CLIP, MAX_RECORDING, AudioError, from_array, stream
from emotune.corpora.discovery import MEDIA_SUFFIXES, find_files
from emotune.corpora.item import Item
from emotune.corpora.manifest import read_manifest
from emotune.corpora.tables import TABLE_SUFFIXES
from emotune.errors import UserError
from emotune.settings import Seconds

INPUT_FIELDS = ("path", "text", "speaker", "start", "end")

Source = tuple[Item, tuple[Any, int] | None]
"""An item and, for audio in memory, its samples and rate."""


@dataclass
class Piece:
    """A row of the output: a clip, a text, or one segment of a long recording."""

    source: int
    item: Item
    samples: np.ndarray | None = None
    error: AudioError | None = None
    is_segment: bool = False


def gather(inputs: Any, reads_text: bool, columns: dict[str, str] | None = None) -> list[Source]:
    if isinstance(inputs, np.ndarray) and inputs.dtype.kind in "fiu":
        raise UserError("An array needs its sampling rate. Pass (samples, rate).")
    if isinstance(inputs, tuple | list) and len(inputs) == 2 and isinstance(inputs[1], Real) and np.ndim(inputs[0]):
        return [(Item(), (inputs[0], int(inputs[1])))]  # type: ignore[call-overload]
    if inputs is None or (isinstance(inputs, float) and np.isnan(inputs)):  # a gap in a DataFrame's column
        return [(Item(), None)]
    if isinstance(inputs, str) and reads_text and not _looks_like_path(inputs):
        return [(Item(text=inputs), None)]
    if isinstance(inputs, str | os.PathLike):
        return [(item, None) for item in items_at(Path(inputs).expanduser(), columns)]
    if isinstance(inputs, Iterable) and not isinstance(inputs, bytes | dict) and getattr(inputs, "ndim", 1) == 1:
        return [source for part in inputs for source in gather(part, reads_text, columns)]
    raise UserError(f"Cannot label a {type(inputs).__name__}. Pass paths, texts or (samples, rate) pairs.")


def items_at(path: Path, columns: dict[str, str] | None = None, fields: Sequence[str] = INPUT_FIELDS) -> list[Item]:
    if path.is_dir():
        if not (files := find_files(path)):
            raise UserError(f"{path} holds no recordings. Name a folder of audio or video files.")
        return [Item(path=file) for file in files]
    return read_manifest(path, columns, fields) if path.suffix.lower() in TABLE_SUFFIXES else [Item(path=path)]


def _looks_like_path(text: str) -> bool:
    if Path(text).suffix.lower() in MEDIA_SUFFIXES | TABLE_SUFFIXES:
        return " " not in text or os.path.exists(text)  # noqa: PTH110 - unlike Path.exists, it bears any text
    return os.sep in text and any(map(str.isalnum, text)) and os.path.isdir(text)  # noqa: PTH112


def pieces(index: int, source: Source, rate: int, segment_over: Seconds | None) -> Iterator[Piece]:
    """At least one. A recording longer than `segment_over` is streamed, and gives one for each stretch of speech."""
    item, array = source
    if item.start is not None or item.end is not None:
        segment_over = segment_over if segment_over == 0 else None
    try:
        if array is not None:
            samples = from_array(*array, rate)
            blocks = iter(np.array_split(samples, 1 + len(samples) // (10 * rate)))
        else:
            assert item.path is not None
            blocks = stream(item.path, rate, item.start, item.end, MAX_CLIP if segment_over is None else MAX_RECORDING)
        head, held = [np.zeros(0, np.float32)], 0
        for block in blocks:
            head.append(block)
            if (held := held + len(block)) > (np.inf if segment_over is None else segment_over) * rate:
                break
        else:
            start = item.start or 0.0
            yield Piece(index, item.having(start=start, end=item.end or start + held / rate), np.concatenate(head))
            return
        has_speech = False
        for offset, samples in speech_segments(chain(head, blocks), rate):
            start, has_speech = (item.start or 0) + offset, True
            yield Piece(
                index, item.having(start=start, end=start + len(samples) / rate, text=None), samples, is_segment=True
            )
        if not has_speech:
            raise AudioError("no speech was found in it.", "no_speech")
    except AudioError as error:
        yield Piece(index, item, error=error)
