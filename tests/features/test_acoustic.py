import os

import numpy as np
import parselmouth
import pytest
import torch
from helpers import RATE, experiment, tone, write_wav
from hypothesis import given
from hypothesis import strategies as st
from parselmouth.praat import call
from scipy.signal import lfilter
from torchaudio.functional import compute_deltas

from emotune.audio.inspection import inspect_recordings
from emotune.audio.reader import read
from emotune.cache import Cache
from emotune.corpora.item import Item
from emotune.errors import UserError
from emotune.features.acoustic204 import NAMES, Acoustic204, named_values
from emotune.features.extraction import extract
from emotune.features.frames import Frames
from emotune.features.mfcc38 import Mfcc38, mel_filters
from emotune.features.spectrum import analyse_spectrum
from emotune.workspace import Workspace


def pulse_train(periods, amplitudes):
    time, starts = np.arange(RATE) / RATE, np.cumsum(periods)
    since = time[:, None] - starts
    return (
        (0.3 * amplitudes * np.exp(-((since / 6e-4) ** 2)) * np.cos(2 * np.pi * 700 * since)).sum(1).astype(np.float32)
    )


def test_the_families_have_table_two_s_counts():
    assert list(Acoustic204().layout().groups.values()) == [15, 15, 15, 30, 24, 15, 30, 6, 15, 6, 6, 6, 6, 15]
    assert len(set(NAMES)) == 204


@pytest.mark.parametrize(("hertz", "rate"), [(90, RATE), (220, RATE), (440, 44_100)])
def test_pitch_level_and_crossings_of_a_sine(hertz, rate):
    values = named_values((0.1 * np.sin(2 * np.pi * hertz * np.arange(rate) / rate)).astype(np.float32), rate)
    assert 100 * 2 ** (values["f0.median"] / 12) == pytest.approx(hertz, rel=0.005)
    assert np.exp(values["rms.voiced_mean"]) == pytest.approx(0.1 / 2**0.5, rel=0.02)
    assert values["intensity.mean"] == pytest.approx(20 * np.log10(0.1 / 2**0.5 / 2e-5), abs=0.3)
    assert np.exp(values["zcr.mean"]) - 100 == pytest.approx(2 * hertz, rel=0.03)


@pytest.mark.parametrize("decibels", [10, 20])
def test_hnr_of_a_tone_in_noise(decibels):
    voice = tone(150, 1)
    noise = np.random.default_rng(0).normal(0, voice.std() * 10 ** (-decibels / 20), RATE).astype(np.float32)
    assert named_values(voice + noise, RATE)["hnr.mean"] == pytest.approx(decibels, abs=1)


def test_jitter_and_shimmer_of_a_known_pulse_train():
    random = np.random.default_rng(0)
    periods, amplitudes = (1 + 0.01 * random.normal(size=120)) / 125, 1 + 0.05 * random.normal(size=120)
    values, steady = (
        named_values(pulse_train(*train), RATE) for train in ((periods, amplitudes), (np.full(120, 1 / 125), 1))
    )
    assert values["jitter_local.mean"] == pytest.approx(np.abs(np.diff(periods)).mean() / periods.mean(), rel=0.1)
    assert values["shimmer_local.mean"] == pytest.approx(
        np.abs(np.diff(amplitudes)).mean() / amplitudes.mean(), rel=0.1
    )
    assert steady["jitter_local.mean"] < 1e-4 and steady["shimmer_local.mean"] < 1e-3


def test_lpc_recovers_an_autoregressive_process():
    first, second = 1.2, -0.6
    samples = lfilter([0.02], [1, -first, -second], np.random.default_rng(0).normal(size=4 * RATE)).astype(np.float32)
    np.testing.assert_allclose(
        analyse_spectrum(samples, RATE)[1]["lpc"].mean(0), [first / (1 - second), second, *[0] * 10], atol=0.03
    )


def test_real_clips_agree_with_praat_s_voice_report(corpora):
    import re

    for path in sorted((corpora / "emodb").rglob("*.wav"))[::60]:
        sound, values = parselmouth.Sound(str(path)), named_values(read(path, RATE), RATE)
        pitch = sound.to_pitch_ac(0.01, 65, pitch_ceiling=650)
        report = call(
            [sound, pitch, call([sound, pitch], "To PointProcess (cc)")],
            "Voice report",
            0,
            0,
            65,
            650,
            1.3,
            1.6,
            0.03,
            0.45,
        )
        praat = {name: float(number) for name, number in re.findall(r"^\s*(.+?): ([\d.]+)", report, re.MULTILINE)}
        assert 100 * 2 ** (values["f0.median"] / 12) == pytest.approx(praat["Median pitch"], rel=0.02)
        assert values["hnr.mean"] == pytest.approx(praat["Mean harmonics-to-noise ratio"], abs=0.5)
        for ours, theirs in (
            ("jitter_local", "Jitter (local)"),
            ("jitter_rap", "Jitter (rap)"),
            ("jitter_ppq5", "Jitter (ppq5)"),
            ("shimmer_local", "Shimmer (local)"),
            ("shimmer_apq5", "Shimmer (apq5)"),
        ):
            assert 100 * values[f"{ours}.mean"] == pytest.approx(praat[theirs], rel=0.1)


@given(
    st.integers(1, 6000),
    st.sampled_from([8000, RATE, 44_100]),
    st.sampled_from(["noise", "silence", "click", "square", "offset"]),
)
def test_any_signal_gives_finite_features(length, rate, kind):
    steps = np.arange(length)
    signals = {
        "noise": np.random.default_rng(length).normal(0, 0.1, length),
        "silence": 0 * steps,
        "click": steps == length // 2,
        "square": np.sign(np.sin(steps / 9)),
        "offset": 0.5 + 0 * steps,
    }
    for features in (Acoustic204(), Frames(5), Mfcc38()):
        (rows,) = features.compute([signals[kind].astype(np.float32)], rate)
        assert len(rows) and rows.shape[1] == features.layout().width and np.isfinite(rows).all()


@pytest.mark.parametrize("rate", [8000, RATE])
def test_mfcc38_has_a_frame_every_4_ms_and_no_empty_filter(rate):
    loud, quiet = Mfcc38().compute([tone(seconds=0.032, rate=rate, level=level) for level in (0.5, 0.05)], rate)
    assert loud.shape == (7, 38) and mel_filters(rate).sum(0).min() > 0.5
    np.testing.assert_allclose(loud, quiet, atol=1e-2)


@pytest.mark.parametrize("samples", [200, 3000])
def test_mfcc38_s_differences_match_torchaudio(samples):
    (rows,) = Mfcc38().compute([np.random.default_rng(0).normal(size=samples).astype(np.float32)], 16_000)
    static, first, second = torch.from_numpy(rows).T.split([12, 13, 13])
    torch.testing.assert_close([first[1:], second], [compute_deltas(static, 9), compute_deltas(first, 9)])


def test_the_cache_follows_content_and_settings_not_names(tmp_path):
    def run(path, *overrides):
        audio, items, workspace = (
            experiment("audio.detector=none", *overrides).data.audio,
            [Item(path=path)],
            Workspace(Cache(tmp_path / "cache")),
        )
        examples, extracted = extract(
            Acoustic204(), audio, items, inspect_recordings(items, audio, workspace), workspace
        )
        return round(100 * 2 ** (float(examples.values[0, NAMES.index("f0.median")]) / 12)), extracted

    path = write_wav(tmp_path / "a.wav", tone(200))
    assert [run(path), run(path), run(write_wav(tmp_path / "b.wav", tone(200)))] == [(200, 1), (200, 0), (200, 0)]
    assert run(path, "audio.normalize=false") == (200, 1)
    before = path.stat()
    os.utime(write_wav(path, tone(300)), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run(path) == (300, 1)
    for entry in (tmp_path / "cache").glob("*/*/*"):
        entry.write_bytes(entry.read_bytes()[:-4] + b"oops")
    assert run(path) == (300, 1)


def test_a_clip_kept_from_the_survey_equals_one_decoded_again(tmp_path, monkeypatch):
    def run(meanwhile=lambda: None):
        workspace = Workspace(Cache(None))
        sounds = inspect_recordings(items, audio, workspace)
        meanwhile()
        return extract(Acoustic204(), audio, items, sounds, workspace, ["noise"])[0].fingerprint

    audio, items = experiment("audio.detector=none").data.audio, [Item(path=write_wav(tmp_path / "a.wav", tone(200)))]
    kept = run(meanwhile=items[0].path.unlink)
    monkeypatch.setattr("emotune.audio.inspection.KEPT_BYTES", 0)
    write_wav(items[0].path, tone(200))
    assert run() == kept
    with pytest.raises(UserError, match="changed while it was being read"):
        run(meanwhile=lambda: write_wav(items[0].path, tone(300)))
