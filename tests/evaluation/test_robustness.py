"""One run with the default augmentation and one without, on the synthetic demo."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import RATE, manifest, read_rows, train
from scipy.signal import fftconvolve
from sklearn.metrics import balanced_accuracy_score

import emotune
from emotune.audio.augmentation import augment
from emotune.audio.reader import read

PLAIN = "audio.mask_db=null", "audio.normalize=false"


def echo(samples, rt60):
    size = round(rt60 * RATE)
    tail = np.random.default_rng(0).normal(size=size) * 10 ** (-3 * np.arange(size) / size)
    return fftconvolve(samples, np.r_[1, tail / np.linalg.norm(tail)])


def noisy(samples, snr_db):
    return samples + np.random.default_rng(0).normal(0, samples.std() * 10 ** (-snr_db / 20), len(samples))


@pytest.fixture(scope="module")
def runs(tmp_path_factory, demo_folder):
    folder = tmp_path_factory.mktemp("rooms")
    rows = [row | {"path": demo_folder / row["path"]} for row in read_rows(demo_folder / "manifest.csv")[::3]]
    common = *manifest(folder / "m.csv", rows), "scenario=emotion", "model=linear", "split=cv", "split.folds=2"
    emotune.train(
        None,
        *common,
        "robustness_clips=0",
        "logger=none",
        "report_figures=false",
        workers=1,
        output_dir=folder / "robust",
    )
    train(folder / "plain", *common, *PLAIN, "robustness_clips=25")
    return folder, [read(Path(row["path"]), RATE) for row in rows[1::7]]


def flags(run, clips):
    return emotune.load(run).predict([(clip, RATE) for clip in clips], workers=1).unfamiliar.fillna("no speech")


@pytest.mark.parametrize(
    ("flag", "covered", "beyond"),
    [
        ("noise", lambda clip: noisy(clip, 22), lambda clip: noisy(clip, 0)),
        ("echo|noise", lambda clip: echo(clip, 0.35), lambda clip: echo(clip, 2)),
        (
            "bandwidth",
            lambda clip: augment(clip, RATE, "telephone", 0),
            lambda clip: augment(clip, RATE, "telephone:4000", 0),
        ),
    ],
    ids=["noise", "echo", "bandwidth"],
)
def test_a_clip_is_unfamiliar_only_beyond_what_training_covered(runs, flag, covered, beyond):
    folder, clips = runs
    assert flags(folder / "plain", map(covered, clips)).str.contains(flag).mean() > 0.6
    assert (flags(folder / "robust", map(covered, clips)) != "").mean() < 0.2
    assert flags(folder / "robust", map(beyond, clips)).str.contains(flag).mean() > 0.6


def test_clipping_and_level_are_flagged_where_they_matter(runs):
    folder, clips = runs
    assert flags(folder / "robust", [np.clip(30 * clips[0], -1, 1)]).str.contains("clipping").all()
    assert ["level" in flags(folder / name, [clips[0] / 50])[0] for name in ("plain", "robust")] == [True, False]


def test_a_run_reports_what_worse_audio_costs(runs):
    plain, robust = (json.loads((runs[0] / name / "metrics.json").read_text()) for name in ("plain", "robust"))
    assert "robustness" not in robust
    assert list(plain["robustness"]) == ["clean", "noise", "babble", "echo", "telephone", "quiet"]
    assert plain["robustness"]["quiet"] < plain["robustness"]["clean"] - 0.1


def test_the_sample_is_scored_by_each_clips_own_fold(tmp_path, demo):
    random = np.random.default_rng(0)
    rows = [row | {"label": random.choice(["anger", "sad"])} for row in demo[::12]]
    options = "scenario=emotion", "model=svm", "model.c=100", "split=cv", "split.folds=2", "robustness_clips=999"
    metrics, tested = (
        train(tmp_path / "run", *manifest(tmp_path / "m.csv", rows), *options),
        read_rows(tmp_path / "run/predictions.csv"),
    )
    expected = balanced_accuracy_score(*([row[name] for row in tested] for name in ("label", "predicted")))
    assert metrics["robustness"]["clean"] == pytest.approx(expected) and expected < 0.8
