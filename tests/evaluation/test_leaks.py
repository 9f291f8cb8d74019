"""Nothing of the test data reaches a model, and a split that leaks says so."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import experiment, manifest, probabilities, read_rows, train, write_wav
from toy import toy_setup

import emotune
from emotune.audio.reader import read
from emotune.cache import Cache
from emotune.dataset.loading import load_dataset
from emotune.evaluation.protocol import evaluate
from emotune.features.examples import Examples
from emotune.training.fitting import fit_folds, training_fold
from emotune.training.setup import Runtime
from emotune.workspace import Workspace


def test_overlap_and_unknown_speakers_are_said_aloud(tmp_path, demo, capsys):
    shared = [row | {"split": "test" if n % 4 == 0 else "train"} for n, row in enumerate(demo)]
    repeating = [row | {"speaker": ""} for row in [*shared, shared[0] | {"split": "train"}]]
    for name, rows, verdict, words in (
        ("a", shared, False, "Not speaker-independent"),
        ("b", [row | {"speaker": ""} for row in demo], None, "Speakers are unknown"),
        ("c", repeating, False, "The given split repeats items"),
    ):
        assert (
            train(tmp_path / name, *manifest(tmp_path / "m.csv", rows), "model=linear")["protocol"][
                "speaker_independent"
            ]
            is verdict
        )
        assert words in capsys.readouterr().out and words in (tmp_path / name / "report.html").read_text()


@pytest.mark.parametrize(
    ("command", "arguments"),
    [
        ("train", ["trainer.patience=1"]),
        ("train", ["model=fusion"]),
        ("sweep", ["model=svm", "search.trials=4", "search.folds=3"]),
    ],
)
def test_shuffling_the_test_labels_changes_no_saved_model(tmp_path, demo, command, arguments):
    first = train(tmp_path / "a", *manifest(tmp_path / "a.csv", demo), "scenario=emotion", *arguments, command=command)
    tested = {row["speaker"] for row in read_rows(tmp_path / "a/predictions.csv")}
    rows = [row for row in demo if row["speaker"] in tested]
    for row, (label, stress) in zip(
        rows, np.random.default_rng(0).permutation([(r["label"], r["stress"]) for r in rows]), strict=True
    ):
        row.update(label=label, stress=stress)
    second = train(tmp_path / "b", *manifest(tmp_path / "b.csv", demo), "scenario=emotion", *arguments, command=command)
    assert (tmp_path / "a/model/model.json").read_text() == (tmp_path / "b/model/model.json").read_text()
    assert first["test"]["uar"] > second["test"]["uar"]


def test_copies_and_overlapping_spans_are_tested_in_their_original_s_fold(tmp_path, demo):
    rows = [{"path": row["path"], "label": row["label"], "start": 0, "end": 1} for row in demo[::21]]
    copies = [write_wav(tmp_path / f"{n}.wav", 0.5 * read(Path(row["path"]), 16_000)) for n, row in enumerate(rows)]
    rows += [row | {"start": 0.5, "end": 1.2} for row in rows] + [
        row | {"path": path} for row, path in zip(rows, copies, strict=True)
    ]
    train(
        tmp_path / "run",
        *manifest(tmp_path / "m.csv", rows),
        "scenario=emotion",
        "model=linear",
        "split=auto",
        "split.folds=3",
    )
    folds = [row["fold"] for row in read_rows(tmp_path / "run/predictions.csv")]
    assert folds == 3 * folds[: len(copies)] and len({*folds}) == 3


def with_other_sound(rows, paths, folder):
    """Copies at a much lower level."""
    return [
        row | {"path": write_wav(folder / f"{n}.wav", 0.2 * read(Path(row["path"]), 16_000))}
        if row["path"] in paths
        else row
        for n, row in enumerate(rows)
    ]


@pytest.mark.parametrize("split", [["split=random", "split.test_size=0.25", "model=linear"], ["split=auto"]])
def test_test_clips_enter_no_scaler_and_no_training_speaker_s_mean(tmp_path, demo, split):
    rows = [row | {"split": "train" if n % 3 else "test"} for n, row in enumerate(demo[:120:3])]
    arguments = "scenario=emotion", "per_speaker=true", *split
    train(tmp_path / "a", *manifest(tmp_path / "a.csv", rows), *arguments)
    tested = {row["path"] for row in read_rows(tmp_path / "a/predictions.csv")}
    train(tmp_path / "b", *manifest(tmp_path / "b.csv", with_other_sound(rows, tested, tmp_path)), *arguments)
    assert not tested & {row["path"] for row in read_rows(tmp_path / "b/predictions.csv")}
    for name in ("model.json", "weights.safetensors"):
        assert (tmp_path / "a/model" / name).read_bytes() == (tmp_path / "b/model" / name).read_bytes()


def test_nor_do_they_in_each_of_several_folds(tmp_path, demo, cache):
    def first_fold(rows):
        arguments = (
            "scenario=emotion",
            "model=linear",
            "per_speaker=true",
            "split=random",
            "split.folds=2",
            "augment=[]",
        )
        made = experiment(*manifest(tmp_path / "m.csv", rows), *arguments)
        dataset = load_dataset(made.data, Workspace(Cache(cache), 1))
        return evaluate(dataset, made, dataset.folds, Runtime(workers=1))[0]

    before = first_fold(rows := demo[:120:3])
    after = first_fold(with_other_sound(rows, {rows[index]["path"] for index in before.fold.held_out}, tmp_path))
    np.testing.assert_array_equal(before.validation.logits, after.validation.logits)


def test_a_model_with_augmentation_is_tested_on_the_clips_themselves(tmp_path, demo):
    train(
        tmp_path / "run",
        *manifest(tmp_path / "m.csv", demo[::8]),
        "scenario=emotion",
        "model=linear",
        "augment=[speed]",
    )
    rows = read_rows(tmp_path / "run/predictions.csv")
    alone = emotune.load(tmp_path / "run").predict([row["path"] for row in rows], workers=1)
    np.testing.assert_allclose(
        probabilities(rows), alone[[name for name in rows[0] if name.startswith("p_")]], atol=1e-5
    )


@pytest.mark.parametrize("name", ["linear", "bilstm_cnn"])
def test_augmented_rows_are_trained_on_but_never_validated_on(name):
    model, setup = toy_setup(f"model={name}")
    items, plain = np.arange(90), setup.examples

    def validation_logits(spoilt):
        rows = [row[None] for n in items for row in (plain.values[n], plain.values[n] * (-3 if n in spoilt else 1))]
        own = replace(setup, examples=Examples.pack(plain.layout, rows, list(items.repeat(2)), [0, 1] * 90))
        return fit_folds(model, own, [training_fold(own, items[:60], items[60:], [0])], "")[0].logits

    clean = validation_logits([])
    np.testing.assert_array_equal(validation_logits(items[60:]), clean)
    assert not np.allclose(validation_logits(items[:60]), clean)
