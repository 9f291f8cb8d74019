"""A DataFrame as a table in the cache, so that workers, jobs and a run's `config.yaml` can all read it."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from emotune.audio.reader import AudioError, from_array
from emotune.cache import fingerprint
from emotune.errors import UserError
from emotune.files import atomic, write_csv

RATE_COLUMNS = ("rate", "sampling_rate", "sample_rate", "sr")


def stored_table(frame: pd.DataFrame, cache_dir: Path) -> Path:
    """Audio given as arrays becomes files beside the table."""
    if all(frame.index.names) and not {*frame.index.names} & {*frame.columns}:
        frame = frame.reset_index()
    if frame.columns.has_duplicates:
        raise UserError(
            f"The DataFrame has two columns named {frame.columns[frame.columns.duplicated()][0]}. Drop one."
        )
    folder, rows = cache_dir / "tables", []
    for index, record in zip(frame.index, frame.to_dict("records"), strict=True):
        rate = next((record[name] for name in RATE_COLUMNS if name in record), None)
        try:
            rows.append({str(name): _cell(value, rate, folder) for name, value in record.items()})
        except AudioError as error:
            raise UserError(f"The audio in row {index} of the DataFrame cannot be used: {error}") from None
    write_csv(table := folder / fingerprint(rows) / "DataFrame.csv", list(map(str, frame.columns)), rows)
    return table


def _cell(value: Any, rate: Any, folder: Path) -> str:
    if isinstance(value, dict) and "array" in value:  # as Hugging Face datasets hold audio
        value = value["array"], value["sampling_rate"]
    if isinstance(value, tuple | list) and len(value) == 2 and hasattr(value[0], "__len__") and np.ndim(value[0]):
        return _stored_audio(value[0], value[1], folder)
    if hasattr(value, "ndim") and value.ndim:
        return _stored_audio(value, rate, folder)
    return "" if pd.isna(value) is True else str(value)


def _stored_audio(samples: Any, rate: Any, folder: Path) -> str:
    from scipy.io import wavfile

    if pd.isna(rate):
        raise AudioError("an array needs its sampling rate. Pass (samples, rate) pairs, or add a rate column.")
    mono = from_array(samples, int(rate), int(rate))
    if not (file := folder / "audio" / f"{fingerprint(mono, int(rate))}.wav").exists():
        with atomic(file) as scratch:
            wavfile.write(scratch, int(rate), mono)
    return str(file)
