import subprocess
import sys
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import RATE, experiment, tone

from emotune.audio.activity import speech_segments
from emotune.audio.errors import AudioError
from emotune.audio.reader import from_array, read
from emotune.audio.silero import speech_probabilities

TIME = np.arange(3 * RATE) / RATE


def settings(*overrides):
    return experiment(*overrides).data.audio


def hiss(seconds, level):
    return np.random.default_rng(0).normal(0, level, round(seconds * RATE)).astype(np.float32)


@pytest.fixture
def sentences(demo):
    audio = settings("audio.detector=none", "audio.trim_db=30")
    return [audio.trimmed(read(Path(row["path"]), RATE)) for row in demo[::23]]


def test_the_network_answers_as_its_makers_own_export_does(sentences):
    with warnings.catch_warnings(action="ignore"):
        theirs = torch.jit.load(Path(find_spec("silero_vad").origin).with_name("data") / "silero_vad.jit")
    samples = np.concatenate([hiss(0.5, 1e-3), sentences[0]])[: 50 * 512]
    with torch.no_grad():
        expected = [float(theirs(frame[None], RATE)) for frame in torch.from_numpy(samples).split(512)]
    assert min(expected) < 0.1 < 0.9 < max(expected)
    np.testing.assert_allclose(speech_probabilities(samples), expected, atol=1e-3)


def test_the_detector_leaves_torch_as_it_found_it():
    code = (
        "import numpy, torch; from emotune.audio.silero import speech_probabilities as run; torch.set_num_threads(2);"
        "state = torch.get_rng_state(); run(numpy.ones(999));"
        "assert torch.get_num_threads() == 2 and torch.get_rng_state().equal(state)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "sound",
    [
        np.zeros(RATE),
        hiss(3, 0.1),
        hiss(3, 0.01) * (1.1 + np.sin(20 * TIME)),
        tone(50, 3),
        np.sin(2000 * np.pi * TIME) * (TIME % 1 > 0.6),
        np.concatenate([tone(220 * 2 ** (note / 12), 0.3) * np.hanning(4800) for note in (0, 4, 7, 5, 2, 9, 7, 0)]),
    ],
    ids=["silence", "noise", "waves", "hum", "beeps", "melody"],
)
@pytest.mark.parametrize("detector", ["trim", "check"])
def test_other_sound_is_no_speech(sound, detector):
    with pytest.raises(AudioError) as error:
        settings(f"audio.detector={detector}").trimmed(sound.astype(np.float32))
    assert error.value.status == "no_speech"


def test_a_stub_is_too_short():
    with pytest.raises(AudioError) as error:
        settings().trimmed(tone(seconds=0.02))
    assert error.value.status == "too_short"


@pytest.mark.parametrize(("gain", "rate"), [(1, RATE), (0.01, 8000), (1, 44_100)])
def test_speech_is_found_amid_noise_at_any_level_and_rate(sentences, gain, rate):
    audio = settings(f"audio.rate={rate}")
    for sentence in sentences[:4]:
        padded = np.pad(sentence, 3 * RATE)
        span = audio.span(from_array(gain * (padded + hiss(len(padded) / RATE, sentence.std() / 10)), RATE, rate))
        assert (span.start / rate, span.stop / rate) == pytest.approx((3, 3 + len(sentence) / RATE), abs=0.25)


def test_speech_is_found_amid_other_voices(sentences):
    padded = np.pad(sentences[0], 2 * RATE)
    crowd = sum(np.resize(other / other.std(), len(padded)) for other in sentences[1:7])
    span = settings().span(padded + crowd * sentences[0].std() / crowd.std() / 6)
    assert (span.start / RATE, span.stop / RATE) == pytest.approx((2, 2 + len(sentences[0]) / RATE), abs=0.3)


def test_trimming_by_level_cuts_only_the_ends_and_windows_drop_nothing():
    plain, gap = ("audio.detector=none", "audio.normalize=false", "audio.mask_db=null"), np.zeros(RATE, np.float32)
    audio, speech = settings(*plain), np.concatenate([tone(seconds=5), gap, tone(seconds=5)])
    windows = audio.windows(audio.trimmed(np.concatenate([gap, speech, gap])))
    assert len(windows) == 3 and max(map(len, windows)) <= 5 * RATE
    np.testing.assert_array_equal(np.concatenate(windows), speech)
    spared = settings(*plain, "audio.trim_margin=0.1").trimmed(np.concatenate([gap[:800], speech, gap]))
    np.testing.assert_array_equal(spared, np.concatenate([gap[:800], speech, gap[:1600]]))


def test_the_mask_lies_at_its_level_and_is_fainter_above_a_telephones_band():
    clip = from_array(from_array(hiss(2, 0.3), RATE, 8000), 8000, RATE)
    (plain,), (masked,) = (settings(f"audio.mask_db={db}").windows(clip) for db in ("null", 20))
    assert 20 * np.log10(plain.std() / (masked - plain).std()) == pytest.approx(20, abs=1.5)
    power = np.abs(np.fft.rfft((masked - plain) * np.hanning(len(plain)))) ** 2
    lower, upper = (power[2 * hertz : 3 * hertz].sum() for hertz in (2500, 5000))  # pink noise has as much in each
    assert 10 * np.log10(lower / upper) == pytest.approx(12, abs=1)


@pytest.mark.parametrize(("detector", "block"), [("trim", 5_000), ("trim", 3_000_000), ("none", 300_000)])
def test_segments_are_found_across_block_edges(sentences, detector, block):
    samples, spans = hiss(100, 2e-4), []
    for number in range(20):
        sentence, start = sentences[number % len(sentences)], 1 + 4.9 * number
        samples[round(start * RATE) :][: len(sentence)] += sentence / sentence.std() * (0.1 if number % 2 else 0.02)
        spans.append((start, start + len(sentence) / RATE))
    blocks = np.split(samples, range(block, len(samples), block))
    segments = speech_segments(blocks, settings(f"audio.detector={detector}"))
    np.testing.assert_allclose([(start, start + len(part) / RATE) for start, part in segments], spans, atol=0.3)


def test_real_screams_and_single_words_are_speech(corpora):
    screams = sorted(corpora.glob("ravdess/**/03-01-06-02-*-06.*"))
    words = sorted(corpora.glob("fsdd/**/*_0.wav"))
    assert len(screams) == 4 and words
    audio = settings()
    for path in screams + words:
        audio.trimmed(read(path, RATE))
