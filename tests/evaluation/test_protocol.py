"""What is tested and what is saved, for each kind of data."""

from pathlib import Path

import numpy as np
import pytest
from helpers import experiment, manifest, refusal, train
from safetensors.numpy import load_file

from emotune.audio.reader import read
from emotune.cache import Cache
from emotune.dataset.loading import load_dataset
from emotune.evaluation.protocol import evaluate, final_classifier
from emotune.features.acoustic204 import NAMES, named_values
from emotune.training.setup import Runtime
from emotune.workspace import Workspace


def test_after_cross_validation_the_model_is_refitted_on_all_the_data(tmp_path, demo):
    rows = demo[::4]
    metrics = train(
        tmp_path / "run",
        *manifest(tmp_path / "m.csv", rows),
        "scenario=emotion",
        "split=cv",
        "split.folds=4",
        "workers=2",
        "~augmentation",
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
        (lambda rows: [row | {"split": "train"} for row in rows], ["split=holdout"], "test split is empty"),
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


def test_the_refit_takes_the_median_choice_the_allowed_items_and_out_of_fold_calibration(tmp_path, demo, cache):
    def fitted(*overrides):
        made = experiment(
            *manifest(tmp_path / "m.csv", rows), "scenario=emotion", "model=linear", "augment=[]", *overrides
        )
        dataset = load_dataset(made.data, Workspace(Cache(cache), 1))
        return dataset, made, evaluate(dataset, made, dataset.folds, Runtime(workers=1))

    rows = [row | {"take": str(n % 2)} for n, row in enumerate(demo[:160:2])]
    dataset, made, results = fitted("split=cv", "split.folds=4", "split.train_where={take:0}")
    for result, c in zip(results, (1e-4, 0.03, 0.03, 100), strict=True):
        for fit in result.validation.fits[0]:
            fit.choice["c"] = c
    final = final_classifier(dataset, made, results, Runtime(workers=1))
    items, logits = np.concatenate([own.fold.held_out for own in results]), np.hstack([own.logits for own in results])
    assert final.calibration == dataset.task.calibration(dataset.labels[items], logits, 1)

    rows = [row | {"split": "test" if row["take"] == "1" else "train"} for row in rows]
    *_, (direct,) = fitted("split=auto", "model.c=0.03")
    np.testing.assert_allclose(final.logits(direct.examples, direct.fold.held_out), direct.logits, atol=1e-4)
