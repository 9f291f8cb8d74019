"""Ratings from end to end, on the demo's clips with made-up numbers that follow their emotions."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, emotune, manifest, read_rows, train, write_rows
from scipy.stats import pearsonr

import emotune as package
from emotune.corpora.recognition import recognise
from emotune.inference.timeline import Timeline

PLACES = {"anger": (4.5, 20), "fear": (3.5, 35), "happy": (3.5, 80), "sad": (1.5, 25), "neutral": (2.5, 50)}
TARGETS = ("arousal", "valence")


def lin(ratings, estimates):
    (of_x, covariance), (_, of_y) = np.cov(ratings, estimates, ddof=0)
    return 2 * covariance / (of_x + of_y + (np.mean(ratings) - np.mean(estimates)) ** 2)


@pytest.fixture
def rated(demo):
    """Valence is on another scale, and a fifth of it is missing."""
    random, rows = np.random.default_rng(0), []
    for number, row in enumerate(demo):
        arousal, valence = np.round(PLACES[row["label"]] + random.normal(0, [0.2, 4]), 2)
        rows.append({name: row[name] for name in ("path", "speaker", "sex", "text")})
        rows[-1] |= {"arousal": arousal, "valence": valence if number % 5 else "NA"}
    return rows


def test_emotions_in_the_file_names_do_not_displace_a_table_s_ratings(tmp_path, rated):
    table = write_rows(tmp_path / "r.csv", [{name: row[name] for name in ("path", "arousal")} for row in rated[::3]])
    assert "label_pattern" not in recognise(table, {}).overrides


def test_a_table_of_ratings_takes_one_call_and_its_scores_are_those_of_its_predictions(tmp_path, rated, capsys):
    options = *QUICK, "split=cv", "split.folds=3", "robustness_clips=8"
    run = package.train(pd.DataFrame(rated), *options, "model=linear", output_dir=tmp_path / "a")
    test, table = run.metrics["test"], run.predictions
    assert "scenario=ratings is used" in capsys.readouterr().err
    for name in TARGETS:
        own, known = test["targets"][name], table.dropna(subset=name)
        ratings, estimates = known[name], known[f"predicted_{name}"]
        inside = ratings.between(known[f"low_{name}"], known[f"high_{name}"]).mean()
        expected = lin(ratings, estimates), pearsonr(ratings, estimates)[0], abs(ratings - estimates).mean(), inside
        assert [own[key] for key in ("ccc", "r", "mae", "coverage")] == pytest.approx(expected)
        assert own["items"] == len(known) and own["ccc_ci"][0] < own["ccc"] < own["ccc_ci"][1] and 0.75 < inside < 1
    assert test["targets"]["arousal"]["ccc"] > 0.6 and table.valence.isna().sum() == len(rated) / 5
    assert test["ccc"] == pytest.approx(np.mean([own["ccc"] for own in test["targets"].values()]))
    assert "ccc" in run.metrics["groups"]["sex"]["male"] and "noise" in run.metrics["robustness"]
    page = (run.folder / "report.html").read_text()
    assert "predicted arousal" in page and "arousal-valence plane" in page and "UAR" not in page

    other = package.train(pd.DataFrame(rated), *options[:-1], "features=bigram", "model=svm", output_dir=tmp_path / "b")
    emotune("compare", run.folder, other.folder)
    assert f"{other.metrics['test']['ccc'] - test['ccc']:+.3f} (" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("command", "arguments"),
    [
        ("train", ["model=fusion", "trainer.patience=1"]),
        ("sweep", ["model=kernel_ridge", "search.trials=2", "search.folds=2"]),
    ],
)
def test_no_test_rating_reaches_the_saved_model(tmp_path, rated, command, arguments):
    def run(name):
        data = manifest(tmp_path / f"{name}.csv", rated)
        return train(tmp_path / name, *data, "scenario.targets=[arousal,valence]", *arguments, command=command)

    first, tested = run("a"), read_rows(tmp_path / "a/predictions.csv")
    rows = [row for row in rated if row["speaker"] in {own["speaker"] for own in tested}]
    for row, arousal in zip(rows, np.random.default_rng(0).permutation([row["arousal"] for row in rows]), strict=True):
        row["arousal"] = arousal + 5  # shifted too, which a scale that was fitted on all the items would show
    assert first["test"]["ccc"] > run("b")["test"]["ccc"]
    assert (tmp_path / "a/model/model.json").read_text() == (tmp_path / "b/model/model.json").read_text()
    again = package.load(tmp_path / "a").predict(pd.DataFrame(tested[:4])[["path", "text"]], workers=1)
    for name in ("predicted_arousal", "low_valence", "high_valence"):
        np.testing.assert_allclose(again[name], [float(row[name]) for row in tested[:4]], rtol=1e-4)


def test_a_check_puts_the_spoilt_ratings_first(tmp_path, rated, capsys):
    spoilt = [row for row in rated if row["arousal"] < 1.7][::6][:4]
    for row in spoilt:
        row["arousal"] = 7
    rated[1]["arousal"] = "high"
    check = package.check(pd.DataFrame(rated), "model=linear", "workers=1", output_dir=tmp_path)
    assert {*check.suspects.path[:4]} == {row["path"] for row in spoilt} and check.suspects.suggested[:4].max() < 4
    assert {"bad_item"} <= {
        finding["kind"] for finding in json.loads((tmp_path / "check.json").read_text())["findings"]
    }
    assert "check.json will list them" in capsys.readouterr().err


def test_a_timeline_has_a_tier_for_each_rating(tmp_path):
    from parselmouth import read
    from parselmouth.praat import call

    from emotune.tasks.ratings import Ratings

    labels = np.array([[1.0], [5.0], [3.0]])
    task = Ratings.of(["felt stress"], labels).with_ranges(labels, labels + 0.5)
    row = {name: cells[0] for name, cells in task.columns(np.array([[2.25]])).items()}
    timeline = Timeline([row | {"start": 1.0, "end": 2.0, "status": "ok"}], 0, 3)
    timeline.write_textgrid(tmp_path / "a.TextGrid")
    timeline.plot(tmp_path / "a.png", "a", task)
    grid = read(str(tmp_path / "a.TextGrid"))
    assert (call(grid, "Get tier name", 1), call(grid, "Get label of interval", 1, 2)) == (
        "predicted_felt_stress",
        "2.25",
    )


def test_a_second_corpus_may_lack_a_target_and_another_scale_is_pointed_out(tmp_path, rated):
    other = [{"text": f"Well, {row['text']}", "A": row["arousal"] * 20} for row in rated[::8]]
    second = "test_data=manifest", f"test_data.path={write_rows(tmp_path / 'other.csv', other)}"
    data = manifest(tmp_path / "m.csv", [row | {"path": ""} for row in rated])
    metrics = train(tmp_path / "run", *data, *second, "model=linear")
    (own,) = metrics["test"]["targets"].values()
    assert own["r"] > 0.6 > 0.1 > own["ccc"] and "If their scales differ" in metrics["notes"][0]
    assert "NaN" not in (tmp_path / "run/metrics.json").read_text() and (tmp_path / "run/report.html").exists()
