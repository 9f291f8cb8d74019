import numpy as np
import pytest
from helpers import manifest, read_rows, train

from emotune.evaluation.raters import interval_alpha, nominal_alpha


def test_alpha_is_that_of_krippendorff_s_worked_example():
    """Four observers and twelve units, with gaps, from "Computing Krippendorff's Alpha-Reliability" (2011)."""
    observers = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    units = [[int(value) for value in unit if value != "."] for unit in zip(*observers, strict=True)]
    assert (round(nominal_alpha(units), 3), round(interval_alpha(units), 3)) == (0.743, 0.849)
    assert nominal_alpha([["a", "a"], ["a"], ["b"]]) is None and interval_alpha([[0.1] * 3, [0.1] * 3]) is None


def texts(count):
    return [(f"{word} day number {number}", word) for number in range(count) for word in ("good", "bad", "plain")]


def test_classes_train_on_shares_and_are_set_beside_a_single_rater(tmp_path):
    """Two raters always agree, and the third calls every bad day plain."""
    rows = [
        {"text": text, "rater1": word, "rater2": word, "rater3": word.replace("bad", "plain")}
        for text, word in texts(20)
    ]
    data = *manifest(tmp_path / "votes.csv", rows), "trainer.max_epochs=1"
    raters = train(tmp_path / "run", *data, "model=linear")["raters"]
    # By hand. The others choose bad twice by half, and once outright, when the third rater misses it; they choose plain
    # three times for a plain day, and twice by half for a bad one.
    assert (raters["rater_uar"], raters["model_uar"]) == pytest.approx(((1 + 1 / 2 + 3 / 4) / 3, (1 + 1 + 3 / 4) / 3))
    assert {row["label"] for row in read_rows(tmp_path / "run/predictions.csv") if "bad" in row["text"]} == {"bad"}
    assert "Beside the raters" in (tmp_path / "run/report.html").read_text()


def test_a_rater_is_judged_against_the_mean_of_the_others(tmp_path):
    random, level = np.random.default_rng(0), {"good": 1, "bad": 8, "plain": 4}
    votes = np.array([level[word] for _, word in texts(20)])[:, None] + random.integers(-1, 2, (60, 3))
    rows = [
        {"text": text, "annotator": rater, "stress": own[rater]}
        for rater in range(3)
        for (text, _), own in zip(texts(20), votes, strict=True)
    ]
    metrics = train(tmp_path / "run", *manifest(tmp_path / "votes.csv", rows), "model=linear", "split=cv")
    table = read_rows(tmp_path / "run/predictions.csv")
    np.testing.assert_allclose([float(row["stress"]) for row in table], votes.mean(1))
    others = np.concatenate([np.delete(votes, rater, 1).mean(1) for rater in range(3)])
    for key, answers in (("rater", votes.T.ravel()), ("model", [float(row["predicted_stress"]) for row in table] * 3)):
        # CCC is also one less the squared error, over what that would be between unrelated items.
        expected = 1 - np.mean((others - answers) ** 2) / np.mean((others[:, None] - np.array(answers)) ** 2)
        assert metrics["raters"]["targets"]["stress"][f"{key}_ccc"] == pytest.approx(expected)
