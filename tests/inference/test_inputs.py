import io

import numpy as np
import pandas as pd
import pytest
from helpers import RATE, experiment, tone, write_wav

from emotune.errors import UserError
from emotune.inference.inputs import gather
from emotune.inference.pieces import pieces

SOUND = np.concatenate([tone(200), tone(300)])


def heard(inputs):
    return [piece for source in gather(inputs, False) for piece in pieces(0, source, experiment().data.audio, None)]


def test_bytes_and_file_objects_are_decoded(tmp_path):
    path, buffer = write_wav(tmp_path / "a.wav", SOUND), io.BytesIO()
    buffer.write(path.read_bytes())
    with path.open("rb") as file:
        found = heard([path.read_bytes(), buffer, file])
    assert [piece.item.path for piece in found] == [None, None, path]
    for piece in found:
        np.testing.assert_allclose(piece.samples, SOUND, atol=1e-4)
    assert "not audio" in str(heard(b"hello " * 99)[0].error)
    with path.open() as file, pytest.raises(UserError, match="binary"):
        gather(file, False)


@pytest.mark.parametrize("column", ["path", "audio"])
def test_a_dataframe_holds_audio_in_any_form(tmp_path, column):
    path = write_wav(tmp_path / "a.wav", SOUND)
    cells = [path, str(path), (SOUND, RATE), SOUND, path.read_bytes()]
    frame = pd.DataFrame({column: cells, "rate": [None, None, None, RATE, None], "start": 0.5, "Speaker": "ann"})
    found = heard(frame.set_axis([9, 7, 7, 1, 0]))
    assert [piece.item.speaker for piece in found] == ["ann"] * 5
    for piece in found:
        np.testing.assert_allclose(piece.samples, tone(300), atol=1e-4)
    with pytest.raises(UserError, match="sampling rate"):
        gather(frame.drop(columns="rate"), False)
