"""The figures of a run, against independent ones."""

import json

import numpy as np
import pytest
from helpers import manifest, probabilities, read_rows, train
from sklearn import metrics as sk

from emotune.tasks.calibration import fit_calibration
from emotune.tasks.scores import scores
from emotune.tasks.stress import best_threshold


def test_the_metrics_are_those_of_the_predictions_by_scikit_learn(trained):
    rows, metrics = read_rows(trained / "predictions.csv"), json.loads((trained / "metrics.json").read_text())
    labels, predicted, test = [row["label"] for row in rows], [row["predicted"] for row in rows], metrics["test"]
    assert [name for name in rows[0] if name.startswith("p_")] == ["p_anger", "p_fear", "p_happy", "p_sad", "p_stress"]
    assert {"path", "speaker", "fold"} <= {*rows[0]}
    assert test["uar"] == pytest.approx(sk.balanced_accuracy_score(labels, predicted)) and test["uar"] > 0.6
    assert test["accuracy"] == pytest.approx(sk.accuracy_score(labels, predicted))
    assert test["f1_weighted"] == pytest.approx(sk.f1_score(labels, predicted, average="weighted"))
    assert test["uar_ci"][0] < test["uar"] < test["uar_ci"][1] and test["uar_ci_over"] == "speakers"
    np.testing.assert_allclose(probabilities(rows)[:, 4], probabilities(rows)[:, [0, 1, 3]].sum(1))
    assert metrics["stress"]["labels"] == "given" and metrics["protocol"]["synthetic"]


def test_uar_weighs_classes_alike_and_accuracy_items():
    found = scores(np.array([0, 0, 0, 1]), np.array([0, 0, 0, 0]), ["a", "b"])
    assert (found["uar"], found["accuracy"], found["majority"]) == (0.5, 0.75, {"uar": 0.5, "accuracy": 0.75})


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
    assert scores(labels, predicted, classes)["f1"] == pytest.approx(
        0.8 if classes[0] in ("anger", "neutral") else 2 / 3
    )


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
