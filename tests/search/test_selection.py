import json
import time
from types import SimpleNamespace

import numpy as np
import optuna
import pytest
import yaml
from helpers import ROOT, compose, manifest, read_rows, train

import emotune as package
from emotune.api import sweeping
from emotune.api.space import distributions
from emotune.models.kernel_ridge import ridge_path
from emotune.search import methods, worker
from emotune.search.held_out import HeldOut
from emotune.search.selection import best_ensemble, best_supported, highest, near_best
from emotune.search.study import SharedStudy, Trial
from emotune.settings import build
from emotune.tasks.classification import Classification

TASK, LABELS, SPEAKERS = Classification(("a", "b", "c")), np.arange(360) % 3, np.arange(360) // 45


def trials(folder, all_logits):
    held_out, made = HeldOut(folder, "search", LABELS, SPEAKERS, np.arange(360)), []
    for number, logits in enumerate(all_logits):
        held_out.keep(number, logits)
        made.append(Trial(number, optuna.trial.create_trial(value=TASK.objective(LABELS, logits))))
    return made, held_out


def noisy(random, skill):
    return skill * np.eye(3)[LABELS] + random.normal(size=(360, 3))


def test_the_default_is_left_for_a_real_gain_and_seldom_for_luck(tmp_path):
    moved = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        made, held_out = trials(tmp_path, [noisy(random, 1.2), *(noisy(random, 1.1) for _ in range(20))])
        moved.append(
            [rule.number > 0 for rule in (highest(made, held_out, TASK), best_supported(made, held_out, TASK))]
        )
    assert np.mean(moved, 0)[0] > 0.5 and np.mean(moved, 0)[1] <= 0.25
    made, held_out = trials(tmp_path, [noisy(random, skill) for skill in (1.2, 1.1, 2.0, 1.2)])
    assert best_supported(made, held_out, TASK).number == 2


def test_the_near_best_include_the_default_unless_it_is_clearly_beaten(tmp_path):
    random = np.random.default_rng(0)
    made, held_out = trials(tmp_path, [noisy(random, skill) for skill in (1.5, 0.5, *[1.6] * 8)])
    used = [trial.number for trial in near_best(made, held_out, TASK)]
    assert len(used) == 4 and used[0] == np.argmax([trial.score for trial in made]) and 0 in used and 1 not in used
    made, held_out = trials(tmp_path, [noisy(random, skill) for skill in (0.5, 2.0, 2.0, 0.5)])
    assert {trial.number for trial in near_best(made, held_out, TASK)} == {1, 2}


def test_choosing_without_a_fold_removes_the_luck_from_its_score(tmp_path):
    random, lucky, corrected = np.random.default_rng(0), [], []
    for _ in range(40):
        made, held_out = trials(tmp_path, [noisy(random, 0) for _ in range(15)])
        lucky.append(highest(made, held_out, TASK).score)
        for fold in np.split(np.arange(360), 4):
            winner = highest(made, held_out.among(np.setdiff1d(np.arange(360), fold)), TASK)
            corrected.append(TASK.objective(LABELS[fold], held_out.logits(winner.number)[fold]))
    assert np.mean(lucky) > 1 / 3 + 0.03 and np.mean(corrected) == pytest.approx(1 / 3, abs=0.012)


def test_a_sweep_of_networks_tests_every_speaker_with_one_study_and_averages_its_best(tmp_path, demo, monkeypatch):
    def watched(trials, held_out, task):
        seen.append(set(held_out.items))
        return near_best(trials, held_out, task)

    seen, rows = [], [row | {"take": "ab"[n % 2]} for n, row in enumerate(demo[::3])]
    monkeypatch.setattr(sweeping, "near_best", watched)
    arguments = "split=auto", "split.folds=2", "search.folds=2", "space=none", "model.dropout=choice(0.29,0.31)"
    arguments += "split.train_where={take:a}", "split.test_where={take:b}"
    metrics = train(tmp_path / "run", *manifest(tmp_path / "m.csv", rows), *arguments, command="sweep")
    assert len(read_rows(tmp_path / "run/trials.csv")) == 3 and metrics["search"]["nested"] is False
    predictions = read_rows(tmp_path / "run/predictions.csv")
    assert len(predictions) + len(seen[2]) == len(rows) and not seen[0] & seen[1]
    assert {row["speaker"] for row in predictions if row["fold"] == "1"} == {rows[item]["speaker"] for item in seen[0]}
    assert len(package.load(tmp_path / "run").saved.classifier.branches) == len(metrics["search"]["used"]) > 1


def test_the_surrogate_is_told_that_a_slow_trial_is_worth_less():
    def told(weighs_cost):
        study = SharedStudy.__new__(SharedStudy)
        study.plan = SimpleNamespace(weighs_cost=weighs_cost)
        notes = [{"settings": {"n": seconds}, "seconds": seconds} for seconds in (1, 2, 8)]
        study.trials = lambda: [Trial(0, optuna.trial.create_trial(value=0.8, user_attrs=own)) for own in notes]
        return [score for _, score in study.history()]

    assert told(True) == pytest.approx([0.8, 0.8, 0.79]) and told(False) == [0.8] * 3


def test_an_ensemble_takes_what_adds_and_the_cheaper_of_a_tie(tmp_path):
    random = np.random.default_rng(0)
    good = noisy(random, 1.5)
    made, held_out = trials(tmp_path, [good, good * 3, noisy(random, 0), noisy(random, 1.3)])
    assert {trial.number for trial in best_ensemble([[trial] for trial in made], held_out, TASK)} == {0, 3}


def test_kernel_ridge_with_a_linear_kernel_is_scikit_learn_s_ridge():
    from sklearn.linear_model import Ridge

    random = np.random.default_rng(0)
    x, targets, weights = random.normal(size=(30, 5)), random.normal(size=(30, 2)), random.uniform(0.5, 2, 30)
    ((duals, offset),) = ridge_path(x @ x.T, targets, weights, [4])
    np.testing.assert_allclose(x @ x.T @ duals.T + offset, Ridge(1 / 4).fit(x, targets, weights).predict(x), atol=1e-8)


def test_the_first_trials_of_a_large_space_stay_near_the_default():
    space = distributions(yaml.safe_load((ROOT / "conf/space/bilstm_cnn.yaml").read_text()))
    method = build(methods.Method, compose(name="sweep")["hparams_search"], "")
    start = methods.Proposer(method, space, 1).propose(1, [])
    for number in range(1, 10):
        params = methods.Proposer(method, space, 0, start).propose(number, [(start, None)])
        assert 1 <= sum(params[key] != start[key] for key in space) <= 2


def test_the_first_trials_take_promising_values_where_the_space_has_them():
    config, ranges = compose(name="sweep"), yaml.safe_load((ROOT / "conf/space/bilstm_cnn.yaml").read_text())
    space = distributions(ranges | {"model.dense_units": "int(interval(500,600))"})
    promising = distributions(dict(entry.split("=") for entry in config["search"]["promising"]))
    method = build(methods.Method, config["hparams_search"], "")
    start = methods.Proposer(method, space, 1).propose(1, [])
    first = [methods.Proposer(method, space, 0, start, promising).propose(n, [(start, None)]) for n in range(1, 10)]
    assert all(0.002 <= own["optimizer.lr"] <= 0.008 and own["optimizer"] == "adam" for own in first)
    assert len({own["model.dense_units"] for own in first}) > 5 and min(o["model.dense_units"] for o in first) >= 500


def test_a_sweep_says_whether_it_helped_and_fits_its_winner_on_all_the_training_data(tmp_path, capsys):
    ranges = "model.c=choice(1,3)", "data.train_size=choice(0.6)", "search.folds=2"
    default = train(tmp_path / "default", "model=svm", "model.c=0.0001", "model.gamma=400")["test"]["uar"]
    (tmp_path / "mine/model").mkdir(parents=True)
    settings = {"_target_": "emotune.models.svm.SVM", "kernel": "rbf", "c": 0.0001, "gamma": 400.0}
    (tmp_path / "mine/model/poor.yaml").write_text(json.dumps(settings))
    metrics = train(
        tmp_path / "run",
        "-cd",
        tmp_path / "mine",
        "model=poor",
        "model.gamma=choice(0.3,0.5)",
        *ranges,
        command="sweep",
    )
    low, high = metrics["search"]["gain_ci"]
    assert metrics["search"]["gain"] == pytest.approx(metrics["test"]["uar"] - default) and 0 < low < high
    assert yaml.safe_load((tmp_path / "run/best.yaml").read_text())["data"]["train_size"] == 1
    assert "Tuning helped" in capsys.readouterr().out
    assert '"headline">Tuning helped' in (tmp_path / "run/report.html").read_text()


def test_minutes_end_a_sweep_early(tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "cross_validate", lambda *a, real=worker.cross_validate: time.sleep(0.5) or real(*a))
    train(tmp_path, "model=linear", "search.minutes=0.01", command="sweep")
    assert 1 <= len(read_rows(tmp_path / "trials.csv")) < 5
