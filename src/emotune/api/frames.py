"""A DataFrame as a table in the cache, so that workers, jobs and a run's `config.yaml` can all read it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from emotune.audio.arrays import Samples
from emotune.audio.reader import AudioError, from_array
from emotune.cache import fingerprint
from emotune.corpora.tables import column_key
from emotune.errors import UserError
from emotune.files import atomic, write_csv
from emotune.inference.inputs import AUDIO_COLUMNS, sound_column, sounds_in


def stored_table(frame: pd.DataFrame, cache_dir: Path, audio_column: str | None = None) -> Path:
    """Audio that the cells hold becomes files beside the table."""
    if all(frame.index.names) and not {*frame.index.names} & {*frame.columns}:
        frame = frame.reset_index()
    if frame.columns.has_duplicates:
        raise UserError(
            f"The DataFrame has two columns named {frame.columns[frame.columns.duplicated()][0]}. Drop one."
        )
    folder = cache_dir / "tables"
    if (audio := sound_column(frame, [column_key(audio_column)] if audio_column else AUDIO_COLUMNS)) is not None:
        cells = zip(frame.index, frame[audio], sounds_in(frame, audio), strict=True)
        paths = [cell if sound is None else _stored_audio(sound, folder, row) for row, cell, sound in cells]
        rivals = [name for name in frame.columns if name == audio or column_key(str(name)) == "path"]
        frame = frame.drop(columns=rivals).assign(**{audio_column or "path": paths})
    rows = [{str(name): _text(value) for name, value in record.items()} for record in frame.to_dict("records")]
    write_csv(table := folder / fingerprint(rows) / "DataFrame.csv", list(map(str, frame.columns)), rows)
    return table


def stored_rows(places: Sequence[str | None]) -> list[int]:
    """Where in the DataFrame the items are, from their places in its table. The header is row 1."""
    return [int(str(place).rpartition(" ")[2]) - 2 for place in places]


def _text(value: Any) -> str:
    return "" if pd.isna(value) is True else str(value)


def _stored_audio(sound: Samples | bytes | Path, folder: Path, row: Any) -> Path:
    from scipy.io import wavfile

    if isinstance(sound, Path):
        return sound.absolute()
    if isinstance(sound, bytes):  # the decoder goes by the content, whatever the suffix
        with atomic(file := folder / "audio" / f"{fingerprint(memoryview(sound))}.wav") as scratch:
            scratch.write_bytes(sound)
        return file
    try:
        mono = from_array(sound.array, sound.rate, sound.rate)
    except AudioError as error:
        raise UserError(f"The audio in row {row} of the DataFrame cannot be used: {error}") from None
    if not (file := folder / "audio" / f"{fingerprint(mono, sound.rate)}.wav").exists():
        with atomic(file) as scratch:
            wavfile.write(scratch, sound.rate, mono)
    return file
