from pathlib import Path

import numpy as np
import pytest
from helpers import RATE, experiment, tone
from scipy.signal import correlate, welch

from emotune.audio.augmentation import augment, augmented_clip, parse
from emotune.audio.effects import EFFECTS
from emotune.audio.reader import read
from emotune.errors import UserError

CLEAN = tone(seconds=1) * np.hanning(RATE).astype(np.float32)
WHITE = np.random.default_rng(0).normal(0, 0.1, 2 * RATE).astype(np.float32)


@pytest.mark.parametrize("name", ["noise", "ambience", "babble", "crosstalk"])
def test_a_background_lies_at_its_ratio_to_the_speech_alone(name):
    padded = np.pad(CLEAN, RATE)
    added = augment(padded, RATE, f"{name}:10", 0) - padded
    assert 20 * np.log10(CLEAN.std() / added.std()) == pytest.approx(10, abs=0.2)


@pytest.mark.parametrize("rt60", [0.3, 0.8])
def test_a_room_has_its_reverberation_time_by_schroeders_method(rt60):
    response = augment(np.eye(1, RATE, dtype=np.float32)[0], RATE, f"reverb:{rt60}", 0)[1:].astype(float)
    decay = 10 * np.log10(np.cumsum(response[::-1] ** 2)[::-1] / (response @ response) + 1e-30)
    assert 2 * (np.argmax(decay < -35) - np.argmax(decay < -5)) / RATE == pytest.approx(rt60, rel=0.15)


@pytest.mark.parametrize("recipe", ["band:3400", "telephone"])
def test_a_line_passes_only_its_band(recipe):
    hertz, power = welch(augment(WHITE, RATE, recipe, 0), RATE)
    assert power[hertz > 5000].max() < 1e-3 * power[(hertz > 800) & (hertz < 3000)].min()


def test_a_codec_keeps_the_sound_and_its_level():
    for seed in range(6):
        coded = augment(CLEAN, RATE, "codec", seed)
        assert correlate(coded, CLEAN).max() / (CLEAN @ CLEAN) == pytest.approx(1, abs=0.2)


def test_steps_apply_in_turn_and_one_choice_is_drawn():
    np.testing.assert_allclose(augment(CLEAN, RATE, "gain:-14+gain:-6", 0), CLEAN / 10, atol=1e-6)
    lengths = {round(len(augment(CLEAN, RATE, "speed:1.25/speed:2/none", seed)) / RATE, 2) for seed in range(20)}
    assert lengths == {0.8, 0.5, 1}
    for recipe in ("echo", "noise:loud", "noise:1:2", "speed:0", "reverb:nan", "noise/"):
        with pytest.raises(UserError, match="augmentation"):
            parse(recipe)


@pytest.mark.parametrize("name", EFFECTS)
def test_an_effect_repeats_and_bears_any_rate_and_a_stub(name):
    assert np.array_equal(augment(CLEAN, RATE, name, 1), augment(CLEAN, RATE, name, 1))
    assert not np.array_equal(augment(CLEAN, RATE, name, 1), CLEAN)
    for seed, rate in enumerate((8000, 22_050, 44_100) * 2):
        stub = augment(CLEAN[8000:8100], rate, name, seed)
        assert len(stub) and np.isfinite(stub).all()


def test_a_copy_is_trimmed_as_a_recording_is(demo):
    audio = experiment().data.audio
    clip = audio.trimmed(read(Path(demo[0]["path"]), RATE))
    longer = {
        recipe: np.mean([len(augmented_clip(clip, audio, recipe, seed)) - len(clip) for seed in range(4)]) / RATE
        for recipe in ("noise:20", "reverb:0.8")
    }
    assert abs(longer["noise:20"]) < 0.25 and longer["reverb:0.8"] > 0.03


@pytest.mark.parametrize(
    "override", ["experiment=paper_bayes_1", "augment=[]", "features=bigram", "experiment=best_words"]
)
def test_what_stays_clean(override):
    assert experiment().branches[0].inputs.augment and not experiment(override).branches[0].inputs.augment
