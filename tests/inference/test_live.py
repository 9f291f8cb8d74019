import csv
import io
import signal
import subprocess
import sys
import threading
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from helpers import RATE, encode, probabilities, read_rows, write_wav
from msgspec import structs

import emotune
from emotune.audio.errors import AudioError
from emotune.audio.live import Utterances
from emotune.audio.reader import read
from emotune.inference.live import LiveRows


@pytest.fixture
def talk(demo):
    """Three sentences with pauses around them, and where each is audible."""
    parts, spans = [np.zeros(RATE, np.float32)], []
    for row in demo[:120:41]:
        clip, before = read(Path(row["path"]), RATE), sum(map(len, parts))
        spans.append((before + np.flatnonzero(np.abs(clip) > 0.01)[[0, -1]]) / RATE)
        parts += [clip, parts[0]]
    samples = np.concatenate(parts)
    return samples + np.random.default_rng(0).normal(0, 3e-4, len(samples)).astype(np.float32), np.array(spans)


class Pipe(io.RawIOBase):
    """Gives a little at a time, and cannot seek."""

    def __init__(self, content):
        self.content = io.BytesIO(content)

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.content.readinto(memoryview(buffer)[:700])


@pytest.mark.parametrize("detector", ["trim", "check"])
def test_an_utterance_is_given_soon_after_its_end_whatever_the_blocks(trained, talk, detector):
    (samples, spans), audio = talk, structs.replace(emotune.load(trained).saved.audio, detector=detector)
    listener, found = Utterances(audio), []
    for at in range(0, len(samples), 320):
        found += [(start, part, (at + 320) / RATE) for start, part in listener.feed(samples[at : at + 320])]
    np.testing.assert_allclose([(start, start + len(part) / RATE) for start, part, _ in found], spans, atol=0.3)
    assert max(now - end for (*_, now), (_, end) in zip(found, spans, strict=True)) < 0.7
    for (start, part), (before, same, _) in zip(Utterances(audio).feed(samples), found, strict=True):
        assert start == before and np.array_equal(part, same)
        assert np.array_equal(part, samples[round(start * RATE) :][: len(part)])


def test_speech_that_never_pauses_and_long_silence_are_not_held(trained, talk):
    samples, spans = talk
    speech = np.concatenate([samples[int(start * RATE) : int(end * RATE)] for start, end in spans] * 4)
    listener, stream = Utterances(emotune.load(trained).saved.audio), np.pad(speech, (0, 15 * RATE))
    found, held = [], []
    for block in np.array_split(stream, 100):
        found += listener.feed(block)
        held.append(len(listener.held) / RATE)
    lengths = [len(part) / RATE for _, part in found]
    assert max(held) < 13 and held[-1] < 2.5
    assert max(lengths) <= 10 and sum(lengths) == pytest.approx(len(speech) / RATE, abs=0.4)


def test_any_format_channel_or_bare_samples_give_the_utterances(trained, talk, tmp_path):
    (samples, spans), model = talk, emotune.load(trained)

    def rows(content, channels="mix", segment=None, rate=None):
        live = LiveRows(model, channels, False, segment)
        return [*live.of(Pipe(content), rate), *live.last()]

    wav = write_wav(tmp_path / "a.wav", samples).read_bytes()
    for found in (
        rows(wav[44:], rate=RATE),
        rows(encode(tmp_path / "a.ogg", samples, "ogg", "libopus", 48_000).read_bytes()),
        rows(encode(tmp_path / "a.mp3", samples, "mp3", "mp3", 44_100).read_bytes()),
    ):
        np.testing.assert_allclose([(row["start"], row["end"]) for row in found], spans, atol=0.3)
    first = np.arange(len(samples)) < (spans[0, 1] + 0.5) * RATE
    call = write_wav(tmp_path / "call.wav", np.column_stack([samples * ~first, samples * first]))
    assert [row["channel"] for row in rows(call.read_bytes(), "separate")] == [2, 1, 1]
    (whole,) = rows(wav, segment=False)
    assert whole["p_anger"] == pytest.approx(model.predict(wav)["p_anger"][0], abs=1e-5)
    for junk in (b"", b"not sound" * 1000):
        with pytest.raises(AudioError, match="not audio"):
            rows(junk)


def test_rows_come_while_the_pipe_is_open_and_ctrl_c_keeps_them(trained, talk, tmp_path):
    samples, spans = talk
    wav, output = write_wav(tmp_path / "a.wav", samples), tmp_path / "rows.csv"
    content, cuts = wav.read_bytes(), [0, *(44 + 2 * int((end + 0.85) * RATE) for end in spans[:2, 1])]
    command = [sys.executable, "-m", "emotune", "predict", f"model={trained}", "input=-", f"output={output}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        (watchdog := threading.Timer(120, process.kill)).start()
        printed, rows = csv.DictReader(io.TextIOWrapper(process.stdout)), []
        for start, end in pairwise(cuts):
            process.stdin.write(content[start:end])
            process.stdin.flush()
            rows.append(next(printed))
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
        watchdog.cancel()
    assert read_rows(output) == rows
    parts = [read(wav, RATE, float(row["start"]), float(row["end"])) for row in rows]
    expected = emotune.load(trained).predict([(part, RATE) for part in parts]).to_dict("records")
    np.testing.assert_allclose(probabilities(rows), probabilities(expected), atol=1e-5)
