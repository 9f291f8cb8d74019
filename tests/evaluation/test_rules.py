"""The evaluation rules, each through the command line where it can be."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import experiment, manifest, probabilities, read_rows, refusal, train, write_rows
from safetensors.numpy import load_file
from sklearn import metrics as sk

from emotune.audio.inspection import inspect_recordings
from emotune.cache import Cache
from emotune.corpora.item import Item
from emotune.features.acoustic204 import NAMES, Acoustic204, named_values
from emotune.features.extraction import extract
from emotune.tasks.calibration import fit_calibration
from emotune.tasks.scores import scores
from emotune.tasks.stress import best_threshold
from emotune.workspace import Workspace


def test_overlap_and_unknown_speakers_are_said_aloud(tmp_path, demo, capsys):
    shared = [row | {"split": "test" if n % 4 == 0 else "train"} for n, row in enumerate(demo)]
    for name, rows, verdict, words in (
        ("a", shared, False, "Not speaker-independent"),
        ("b", [row | {"speaker": ""} for row in demo], None, "Speakers are unknown"),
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


def test_the_metrics_are_those_of_the_predictions_by_scikit_learn(trained):
    rows, metrics = read_rows(trained / "predictions.csv"), json.loads((trained / "metrics.json").read_text())
    labels, predicted, test = [row["label"] for row in rows], [row["predicted"] for row in rows], metrics["test"]
    assert list(rows[0]) == [
        "path",
        "speaker",
        "fold",
        "label",
        "predicted",
        "p_anger",
        "p_fear",
        "p_happy",
        "p_sad",
        "p_stress",
    ]
    assert test["uar"] == pytest.approx(sk.balanced_accuracy_score(labels, predicted)) and test["uar"] > 0.6
    assert test["f1_weighted"] == pytest.approx(sk.f1_score(labels, predicted, average="weighted"))
    assert test["uar_ci"][0] < test["uar"] < test["uar_ci"][1] and test["uar_ci_over"] == "clips"
    np.testing.assert_allclose(probabilities(rows)[:, 4], probabilities(rows)[:, [0, 1, 3]].sum(1))
    assert metrics["stress"]["labels"] == "given" and metrics["protocol"]["synthetic"]


def test_a_faultless_test_still_has_an_interval():
    from scipy.stats import binomtest

    labels = np.arange(40) % 2
    found = scores(labels, labels, ["a", "b"], [None] * 40)["uar_ci"]
    assert found == pytest.approx(list(binomtest(40, 40).proportion_ci()))


def test_the_interval_is_over_speakers_when_there_are_enough():
    labels = np.arange(600) % 2
    predicted = np.where(np.arange(600) < 300, labels, 1 - labels)
    by_speaker = scores(labels, predicted, ["non_anger", "anger"], [str(n // 100) for n in range(600)])
    by_clip = scores(labels, predicted, ["anger", "non_anger"], [None] * 600)
    assert by_speaker["uar_ci"] == pytest.approx([1 / 6, 5 / 6], abs=0.01)
    assert by_clip["uar_ci"] == pytest.approx([0.5 - 1.96 * 0.5 / 600**0.5, 0.5 + 1.96 * 0.5 / 600**0.5], abs=0.005)


@pytest.mark.parametrize(
    "classes",
    [
        ["anger", "non_anger"],
        ["non_stress", "stress"],
        ["non_sad", "sad"],
        ["calm", "stress"],
        ["neutral", "non_neutral"],
    ],
)
def test_binary_f1_is_the_named_class_s(classes):
    labels, predicted = np.array([0, 0, 0, 1]), np.array([0, 0, 1, 1])
    assert scores(labels, predicted, classes, [None] * 4)["f1"] == pytest.approx(
        0.8 if classes[0] in ("anger", "neutral") else 2 / 3
    )


def test_after_cross_validation_the_model_is_refitted_on_all_the_data(tmp_path, demo):
    from emotune.audio.reader import read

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


def test_calibration_recovers_a_temperature_and_ignores_noise():
    random = np.random.default_rng(0)
    logits = 2 * random.normal(size=(4000, 3))
    labels = (logits + random.gumbel(size=logits.shape)).argmax(1)
    weights = fit_calibration(np.stack([5 * logits, random.normal(size=logits.shape)]), labels, np.ones(4000)).weights
    assert weights == pytest.approx([0.2, 0], abs=0.03)
    assert best_threshold(np.array([0.1, 0.7, 0.9, 0.95]), np.array([False, False, True, True])) == pytest.approx(0.8)


def test_without_stress_labels_the_figures_are_marked_as_proxy(tmp_path, demo):
    data = manifest(tmp_path / "m.csv", [row | {"stress": ""} for row in demo])
    assert train(tmp_path / "a", *data, "model=linear")["stress"]["labels"] == "proxy"
    assert train(tmp_path / "b", *data, "model=linear", "scenario=stress")["protocol"]["labels"] == "proxy"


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


def test_a_second_corpus_is_tested_on_the_shared_classes(tmp_path, demo):
    other = [row | {"label": {"anger": "Angry", "fear": "shy"}.get(row["label"], row["label"])} for row in demo[200:]]
    tests = [f"test_{argument}" for argument in manifest(tmp_path / "b.csv", other)]
    metrics = train(
        tmp_path / "run", *manifest(tmp_path / "a.csv", demo[:240]), *tests, "scenario=emotion", "model=linear"
    )
    assert metrics["data"]["classes"] == ["anger", "happy", "neutral", "sad"] and metrics["test"]["items"] == 96
    assert metrics["protocol"]["speaker_independent"] and "40 training items" in metrics["notes"][0]


def test_augmented_copies_are_trained_on_but_never_tested(tmp_path, demo):
    data = manifest(tmp_path / "m.csv", demo[::4])
    plain, augmented = (train(tmp_path / str(len(a)), *data, "model=linear", f"augment={a}") for a in ("[]", "[speed]"))
    assert plain["test"]["items"] == augmented["test"]["items"]
    assert not np.allclose(*(probabilities(read_rows(tmp_path / name / "predictions.csv")) for name in "27"))


def test_corpora_can_be_joined_and_a_nested_copy_counts_once(tmp_path, demo):
    for row in demo[:80:4]:
        for root in ("mine", "mine/copy"):
            (folder := tmp_path / root / row["label"]).mkdir(parents=True, exist_ok=True)
            shutil.copy(row["path"], folder)
    also = "also=folders", f"also.folders.path={tmp_path / 'mine'}", "also.folders.speaker_pattern=^([^_]+)_"
    metrics = train(
        tmp_path / "run", *manifest(tmp_path / "m.csv", demo[80:]), *also, "scenario=emotion", "model=linear"
    )
    assert metrics["data"]["items"] == 240 + 20 and metrics["protocol"]["speaker_independent"]


def test_an_added_corpus_brings_no_class_of_its_own_and_no_stress_labels_for_emotions(tmp_path, demo):
    main = *manifest(tmp_path / "m.csv", [row for row in demo[80:] if row["label"] != "fear"]), "model=linear"

    def also(rows):
        return "also=manifest", f"also.manifest.path={write_rows(tmp_path / 'added.csv', rows)}"

    metrics = train(tmp_path / "run", *main, *also(demo[:80]), "scenario=emotion")
    assert "fear" not in metrics["data"]["classes"] and "left out: fear" in metrics["notes"][0]
    stress_only = also([{"text": "oh no", "label": "stress"}])
    assert "only stress labels" in refusal("train", *main, *stress_only, "scenario=2", f"output_dir={tmp_path / 'x'}")


def test_a_repeated_augmentation_gives_another_copy(demo):
    items, audio, workspace = [Item(path=Path(demo[0]["path"]))], experiment().data.audio, Workspace(Cache(None))
    examples, _ = extract(
        Acoustic204(), audio, items, inspect_recordings(items, audio, workspace), workspace, ["noise"] * 2
    )
    assert len(np.unique(examples.values, axis=0)) == 3


def test_stress_levels_and_contradictions_are_not_guessed_at(tmp_path, demo):
    rows = [{"path": row["path"], "label": str(n % 2)} for n, row in enumerate(demo[:8])]
    rows += [rows[0] | {"label": "yes"}, {"path": demo[9]["path"], "label": "2"}]
    message = refusal("train", *manifest(tmp_path / "m.csv", rows), "scenario=stress", f"output_dir={tmp_path / 'run'}")
    assert message.startswith("error: 3 of 10") and "reads '2'" in message and "same recording" in message
