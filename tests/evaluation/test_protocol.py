"""What is tested and what is saved, for each kind of data."""

from pathlib import Path

import numpy as np
import pytest
from helpers import experiment, manifest, refusal, train
from safetensors.numpy import load_file

from emotune.audio.reader import read
from emotune.features.acoustic204 import NAMES, named_values


def test_after_cross_validation_the_model_is_refitted_on_all_the_data(tmp_path, demo):
    rows = demo[::4]
    metrics = train(
        tmp_path / "run",
        *manifest(tmp_path / "m.csv", rows),
        "scenario=emotion",
        "split=cv",
        "split.folds=4",
        "workers=2",
    )
    audio = experiment().data.audio
    pitch = np.mean([named_values(audio.trimmed(read(Path(row["path"]), 16_000)), 16_000)["f0.mean"] for row in rows])
    assert load_file(tmp_path / "run/model/weights.safetensors")["0.0.preprocessor.mean"].ravel()[
        NAMES.index("f0.mean")
    ] == pytest.approx(pitch, rel=1e-5)
    assert metrics["test"]["items"] == len(rows) and metrics["test"]["uar_ci_over"] == "speakers"


def test_two_speakers_still_give_an_unseen_speaker_score(tmp_path, demo):
    metrics = train(tmp_path / "run", *manifest(tmp_path / "m.csv", demo[:80]), "scenario=emotion")
    assert metrics["protocol"]["speaker_independent"] and metrics["test"]["items"] == 40


@pytest.mark.parametrize(
    ("change", "arguments", "cause"),
    [
        (lambda rows: [row for row in rows if row["label"] == "sad"], [], "only one class"),
        (
            lambda rows: [row for row in rows if row["label"] != "sad" or row["speaker"] == "Male1"],
            [],
            "Only one speaker (Male1) has the class sad",
        ),
        (lambda rows: rows[:120], ["split=cv"], "split.folds=3"),
        (lambda rows: rows[:40], [], "needs 2 speakers"),
        (lambda rows: [row | {"split": "train"} for row in rows], [], "test split is empty"),
    ],
)
def test_data_that_cannot_give_a_true_score_is_refused(tmp_path, demo, change, arguments, cause):
    assert cause in refusal(
        "train",
        *manifest(tmp_path / "m.csv", change(demo)),
        "scenario=emotion",
        *arguments,
        f"output_dir={tmp_path / 'run'}",
    )
