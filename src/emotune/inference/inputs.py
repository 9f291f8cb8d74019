"""From what a user hands over to the clips and texts to be labelled."""

import io
import os
from collections.abc import Iterable, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from emotune.audio.arrays import Samples
from emotune.corpora.discovery import MEDIA_SUFFIXES, find_files
from emotune.corpora.item import Item
from emotune.corpora.manifest import read_frame, read_manifest
from emotune.corpora.tables import TABLE_SUFFIXES, column_key
from emotune.errors import UserError

INPUT_FIELDS = ("path", "text", "speaker", "start", "end")
AUDIO_COLUMNS = ("audio", "path", "samples", "array", "waveform", "signal", "wav", "file")
RATE_COLUMNS = ("rate", "sampling_rate", "sample_rate", "sr")

Source = tuple[Item, Samples | bytes | None]
"""An item and, for audio in memory, that audio."""


def gather(inputs: Any, reads_text: bool, columns: dict[str, str] | None = None) -> list[Source]:
    import pandas as pd

    if isinstance(inputs, pd.DataFrame):
        return frame_sources(inputs, columns)
    if (held := _in_memory(inputs)) is not None:
        return [(Item(path=held), None) if isinstance(held, Path) else (Item(), held)]
    if pd.isna(inputs) is True:  # a gap in a DataFrame's column
        return [(Item(), None)]
    if isinstance(inputs, str) and reads_text and not _looks_like_path(inputs):
        return [(Item(text=inputs), None)]
    if isinstance(inputs, str | os.PathLike):
        return [(item, None) for item in items_at(Path(inputs).expanduser(), columns)]
    if isinstance(inputs, Iterable) and not isinstance(inputs, dict) and getattr(inputs, "ndim", 1) == 1:
        return [source for part in inputs for source in gather(part, reads_text, columns)]
    raise UserError(
        f"Cannot label a {type(inputs).__name__}. Pass paths, texts, (samples, rate) pairs, bytes or a DataFrame."
    )


def frame_sources(
    frame: Any, columns: dict[str, str] | None = None, fields: Sequence[str] = INPUT_FIELDS
) -> list[Source]:
    """A source for each row. Its `path` or `audio` cell may hold the sound itself; a bare array needs a `rate`."""
    names = {column_key(str(name)): name for name in frame.columns}
    mapped = (columns or {}).get("path")
    audio = sound_column(frame, [column_key(mapped)] if mapped else AUDIO_COLUMNS)
    if audio is None:
        return [(item, None) for item in read_frame(frame, columns, fields)]
    held = sounds_in(frame, audio)
    cells = (cell if own is None else own for cell, own in zip(frame[audio], held, strict=True))
    paths = [None if isinstance(cell, Samples | bytes) else cell for cell in cells]
    table = frame.drop(columns=[audio, names.get("path")], errors="ignore").assign(path=paths)
    items = read_frame(table, {key: name for key, name in (columns or {}).items() if key != "path"}, fields)
    return [(item, None if isinstance(own, Path) else own) for item, own in zip(items, held, strict=True)]


def sound_column(frame: Any, keys: Iterable[str]) -> Any:
    """The name of the first of these columns that holds sound itself, or None."""
    names = {column_key(str(name)): name for name in frame.columns}
    return next((names[key] for key in keys if key in names and any(map(_is_sound, frame[names[key]]))), None)


def sounds_in(frame: Any, column: Any) -> list[Samples | bytes | Path | None]:
    names = {column_key(str(name)): name for name in frame.columns}
    rates = next((frame[names[key]] for key in RATE_COLUMNS if key in names), [None] * len(frame))
    return [_in_memory(cell, rate) for cell, rate in zip(frame[column], rates, strict=True)]


def _is_sound(cell: Any) -> bool:
    return isinstance(cell, bytes | bytearray | dict | tuple) or hasattr(cell, "read") or _is_numbers(cell)


def _in_memory(value: Any, rate: Any = None) -> Samples | bytes | Path | None:
    """None for what is not sound. An open file on disk becomes its path, so that it is streamed."""
    if isinstance(value, dict) and {"array", "sampling_rate"} <= value.keys():  # as Hugging Face datasets hold audio
        value, rate = value["array"], value["sampling_rate"]
    elif isinstance(value, dict) and {"bytes", "path"} <= value.keys():  # and as their Parquet files do
        return bytes(value["bytes"]) if value["bytes"] else Path(value["path"])
    elif isinstance(value, tuple | list) and len(value) == 2 and isinstance(value[1], Real) and np.ndim(value[0]):
        value, rate = value
    elif isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    elif hasattr(value, "read"):
        return _content(value)
    elif not _is_numbers(value):
        return None
    if not (isinstance(rate, Real) and np.isfinite(float(rate))):
        raise UserError("An array needs its sampling rate. Pass (samples, rate), or give a DataFrame a rate column.")
    return Samples(value, round(float(rate)))


def _is_numbers(value: Any) -> bool:
    """A column of gaps is a Series of floats too, but no sound."""
    if isinstance(value, list):
        return bool(value) and isinstance(value[0], Real) and np.isfinite(float(value[0]))
    is_array = hasattr(value, "__array__") and not hasattr(value, "isna") and getattr(value, "ndim", 0) > 0
    return is_array and np.asarray(value).dtype.kind in "fiu"


def _content(file: Any) -> bytes | Path:
    if isinstance(file, io.TextIOBase) or getattr(file, "closed", False):
        raise UserError("A file object must be open, in binary mode. Use open(path, 'rb'), or pass the path.")
    name = raw.name if isinstance(raw := getattr(file, "raw", None), io.FileIO) else None
    if isinstance(file, io.BufferedReader) and isinstance(name, str | os.PathLike) and Path(name).is_file():
        return Path(name)
    if hasattr(file, "seekable") and file.seekable():
        file.seek(0)  # a buffer that was just written stands at its end
    return bytes(file.read())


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
