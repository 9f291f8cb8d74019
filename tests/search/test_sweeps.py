import errno
import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import numpy as np
import optuna
import psutil
import pytest
import sqlalchemy
import yaml
from helpers import QUICK, ROOT, emotune, experiment, manifest, read_rows, refusal, train
from optuna.distributions import CategoricalDistribution, FloatDistribution
from submitit.core.utils import UncompletedJobError

from emotune import terminal
from emotune.search import local_workers, methods, storage, worker
from emotune.search.importance import parameter_importance
from emotune.search.racing import Race
from emotune.search.study import Trial

SMALL = (
    "space=none",
    "model.lstm_units=4",
    "trainer.max_epochs=choice(3,4)",
    "optimizer.lr=tag(log,interval(1e-5,1e-1))",
    "search.folds=3",
)


def sweep(folder, *arguments):
    emotune("sweep", "-m", "trainer.members=2", *QUICK[2:3], *QUICK[4:], *arguments, f"output_dir={folder}")
    return read_rows(folder / "trials.csv")


def start(folder, *arguments):
    command = [sys.executable, ROOT / "sweep.py", "-m", *QUICK[1:], *SMALL, *arguments, f"output_dir={folder}"]
    # A shell starts background jobs with Ctrl-C ignored, and their children inherit that.
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return subprocess.Popen(command, start_new_session=True, preexec_fn=heed_ctrl_c, stderr=subprocess.PIPE, text=True)


def wait_for_trials(process, folder, count):
    while not (folder / "trials.csv").exists() or len(read_rows(folder / "trials.csv")) < count:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.05)
    return read_rows(folder / "trials.csv")


def test_a_sweep_over_table_three_tries_the_default_first_and_best_yaml_repeats_the_winner(tmp_path, demo):
    data = manifest(tmp_path / "m.csv", demo[::3])
    rows = sweep(
        tmp_path / "sweep",
        *data,
        "search.trials=8",
        "hparams_search.initial_trials=4",
        "search.selection=highest",
        "search.folds=2",
        "model.lstm_units=4",
        "logger=wandb",
    )
    assert [int(row["number"]) for row in rows] == list(range(8)) and len(rows[0]) == 4 + 13 + 1
    assert (rows[0]["optimizer"], rows[0]["data.train_size"], rows[0]["state"]) == ("adam", "1.0", "complete")
    assert {row["model.lstm_units"] for row in rows} == {"4"} and len({(*row.values(),)[4:] for row in rows}) == 8
    best, metrics = (
        yaml.safe_load((tmp_path / "sweep/best.yaml").read_text()),
        json.loads((tmp_path / "sweep/metrics.json").read_text()),
    )
    winner = max((row for row in rows if row["state"] == "complete"), key=lambda row: float(row["value"]))
    assert best["optimizer"]["lr"] == float(winner["optimizer.lr"]) and best["model"]["lstm_units"] == 4
    assert (
        len(list(tmp_path.glob("sweep/wandb/offline-run-*"))) == 9
        and "The winner" in (tmp_path / "sweep/report.html").read_text()
    )
    group = (tmp_path / "sweep/.sweep").read_bytes()
    assert all(group in record.read_bytes() for record in tmp_path.glob("sweep/wandb/offline-run-*/*.wandb"))
    emotune("train", "-cd", tmp_path / "sweep", "-cn", "best", f"output_dir={tmp_path / 'again'}")
    assert json.loads((tmp_path / "again/metrics.json").read_text())["test"] == metrics["test"]
    emotune(
        "sweep",
        "-cd",
        tmp_path / "sweep",
        "-cn",
        "config",
        "search.trials=2",
        "logger.project=other",
        f"output_dir={tmp_path / 'repeat'}",
    )
    assert [row["optimizer.lr"] for row in read_rows(tmp_path / "repeat/trials.csv")] == [
        row["optimizer.lr"] for row in rows[:2]
    ]

    from optuna_dashboard import wsgi

    app = wsgi(optuna.storages.RDBStorage(f"sqlite:///{tmp_path}/sweep/study.db"))
    reply = app({"REQUEST_METHOD": "GET", "PATH_INFO": "/api/studies/1", "wsgi.errors": sys.stderr}, lambda *_: None)
    assert len(json.loads(b"".join(reply))["trials"]) == 8


def test_progress_shows_trials_done_the_best_and_the_time_left(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(terminal, "LOG_LINE_SECONDS", 0)
    patch_trials(monkeypatch, lambda c: time.sleep(0.5))
    sweep(tmp_path, "model=linear", "search.trials=4", "search.workers=1")
    assert re.search(r"\d+ s left\. [23]/4 trials, best UAR 0\.[5-9]", capsys.readouterr().err)


def test_a_sweep_is_tested_on_a_second_corpus(tmp_path, demo):
    tests = (f"test_{argument}" for argument in manifest(tmp_path / "test.csv", demo[240:]))
    data = *manifest(tmp_path / "m.csv", demo[:240]), *tests, "scenario=emotion", "model=linear"
    metrics = train(tmp_path / "run", *data, "search.trials=2", command="sweep")
    assert metrics["protocol"]["split"] == "test_data" and metrics["test"]["items"] == 80


def test_racing_drops_trials_only_when_it_is_on(tmp_path):
    raced, full = (
        sweep(tmp_path / flag, *SMALL, "hparams_search=random", "search.trials=12", f"search.racing={flag}")
        for flag in ("true", "false")
    )
    assert {row["state"] for row in full} == {"complete"} and all(row["value"] for row in raced)
    assert {row["state"] for row in raced} == {"complete", "pruned"}


@pytest.mark.parametrize(("contender", "passing"), [(0.75, [0.56, 0.62]), (1.0, [0.62])])
def test_a_trial_just_behind_the_leaders_is_not_dropped(contender, passing):
    rivals = [optuna.trial.create_trial(value=0, intermediate_values={2: score}) for score in (0.58, 0.59, 0.6, 0.61)]
    passed = []
    for score in (0.3, 0.45, 0.56, 0.62):
        with suppress(optuna.TrialPruned):
            Race(0.3, contender, 0.25, lambda: rivals, lambda *_: None).judge(2, score)
            passed.append(score)
    assert passed == passing


@pytest.mark.parametrize("name", ["rf", "bayes", "tpe"])
def test_each_surrogate_homes_in_and_is_repeatable(name):
    from helpers import compose

    from emotune.settings import build

    method = build(methods.Method, compose(f"hparams_search={name}", name="sweep")["hparams_search"], "")
    space = {
        "x": FloatDistribution(1e-6, 1, log=True),
        "units": CategoricalDistribution([2, 8, 64]),
        "kind": CategoricalDistribution(["a", "b", "c"]),
    }
    proposer, history = methods.Proposer(method, space, 0), []
    for number in range(30):
        params = proposer.propose(number, history)
        history.append((params, -abs(np.log10(params["x"]) + 2) - (params["kind"] != "b")))
    scores = [score for _, score in history]
    assert np.median(scores[20:]) > np.median(scores[:10]) + 0.7
    assert methods.Proposer(method, space, 0).propose(10, history[:10]) == history[10][0]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_sweep_continues_to_the_same_total(tmp_path, how):
    arguments = "search.trials=14", "search.workers=2", "hparams_search=tpe"
    process = start(tmp_path, *arguments)
    before = wait_for_trials(process, tmp_path, 3)
    children = psutil.Process(process.pid).children(recursive=True)
    (os.kill if how == signal.SIGKILL else os.killpg)(process.pid, how)
    assert "Traceback" not in process.communicate(timeout=30)[1] and process.returncode
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in psutil.wait_procs(children, 1)[1])
    after = sweep(tmp_path, *SMALL, *arguments)
    assert [int(row["number"]) for row in after] == list(range(14)) and all(row in after for row in before)
    assert len({row["optimizer.lr"] for row in after}) == 14 and "failed" not in {row["state"] for row in after}


def test_a_changed_space_data_or_setting_is_refused_but_more_trials_are_not(tmp_path, demo):
    common = *manifest(tmp_path / "m.csv", demo), "model=svm", "model.kernel=choice(rbf,linear)", *QUICK[1:]
    sweep(folder := tmp_path / "run", *common, "search.trials=2")
    assert "model.kernel" in refusal("sweep", *common, "model.kernel=choice(linear)", f"output_dir={folder}")
    assert "search.folds was 5" in refusal("sweep", *common, "search.folds=3", f"output_dir={folder}")
    assert len(sweep(folder, *common, "search.trials=3")) == 3
    manifest(tmp_path / "m.csv", demo[1:])
    assert "data has changed" in refusal("sweep", *common, f"output_dir={folder}")


def patch_trials(monkeypatch, behaviour):
    """Forked workers inherit the patch."""
    real = worker.cross_validate
    monkeypatch.setattr(
        worker,
        "cross_validate",
        lambda dataset, experiment, *rest: (
            behaviour(experiment.branches[0].model.c) or real(dataset, experiment, *rest)
        ),
    )


def test_trials_that_raise_or_kill_their_worker_are_recorded(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "HEARTBEAT_SECONDS", 1)
    monkeypatch.setattr(storage, "GRACE_SECONDS", 2)
    patch_trials(monkeypatch, lambda c: {2: lambda: 1 / 0, 3: lambda: os._exit(9)}.get(c, lambda: None)())
    rows = sweep(
        tmp_path, "space=none", "model=linear", "model.c=choice(1,2,3,4)", "search.trials=5", "hparams_search=random"
    )
    errors = {row["model.c"]: row["error"] for row in rows if row["state"] == "failed"}
    assert errors == {"2": "ZeroDivisionError: division by zero", "3": "its worker process died"}


def test_no_worker_waits_for_a_slow_trial(tmp_path, monkeypatch):
    def slow_default(c):
        deadline = time.monotonic() + 60
        while c is None and not ((tmp_path / "trials.csv").exists() and len(read_rows(tmp_path / "trials.csv")) == 5):
            assert time.monotonic() < deadline
            time.sleep(0.1)

    patch_trials(monkeypatch, slow_default)
    assert sweep(tmp_path, "model=linear", "search.trials=6", "search.workers=2")[0]["state"] == "complete"


def test_a_fault_common_to_all_trials_stops_the_sweep_at_once(tmp_path, monkeypatch):
    patch_trials(monkeypatch, lambda c: 1 / 0)
    assert "division by zero" in refusal(
        "sweep", "model=linear", "split=holdout", "logger=none", "search.workers=1", f"output_dir={tmp_path}"
    )
    assert len(read_rows(tmp_path / "trials.csv")) <= 3
    monkeypatch.undo()
    assert len(sweep(tmp_path, "model=linear", "search.trials=2")) == 2


def test_when_every_trial_diverges_the_message_says_so(tmp_path):
    message = refusal(
        "sweep",
        *SMALL,
        "optimizer=sgd",
        "optimizer.lr=1e20",
        "model.activation=linear",
        "search.trials=2",
        "logger=none",
        f"output_dir={tmp_path}",
    )
    assert "Every trial" in message and "diverged" in message


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("split.seed=choice(1,2)", "cannot be searched"),
        ("model.dropout=interval(0,1.5)", "model.dropout=1.5"),
        ("+hydra.sweeper.params.lr='interval(0,1)'", "cannot be searched"),
    ],
)
def test_a_bad_space_is_refused_before_any_trial(tmp_path, argument, cause):
    assert cause in refusal("sweep", argument, f"output_dir={tmp_path}") and not (tmp_path / "study.db").exists()


def test_table_three_s_ranges_include_their_ends():
    from emotune.api.space import distributions

    space = distributions(yaml.safe_load((ROOT / "conf/space/bilstm_cnn.yaml").read_text()))
    assert [
        (space[key].low, space[key].high) for key in ("data.batch_size", "model.cnn_filters", "model.dense_units")
    ] == [(2, 64), (2, 10), (5, 512)]


def test_a_range_leaves_out_its_last_value_as_hydra_s_does():
    from emotune.api.space import distributions

    (kind,) = distributions({"model.cnn_filters": "range(2,10)"}).values()
    assert (kind.low, kind.high) == (2, 9)


def test_a_nested_search_never_sees_its_test_fold(tmp_path, demo):
    nested = "model=linear", "split=cv", "split.folds=2", "search.trials=2", "search.folds=2", "hparams_search=random"
    before = sweep(tmp_path / "a", *manifest(tmp_path / "a.csv", demo := demo[::2]), *nested)
    assert [row["study"] for row in before] == ["fold0"] * 2 + ["fold1"] * 2 + ["search"] * 2
    tested = {row["speaker"] for row in read_rows(tmp_path / "a/predictions.csv") if row["fold"] == "0"}
    rows = [row for row in demo if row["speaker"] in tested]
    for row, label in zip(rows, np.random.default_rng(0).permutation([row["label"] for row in rows]), strict=True):
        row["label"] = label
    after = sweep(tmp_path / "b", *manifest(tmp_path / "b.csv", demo), *nested)
    unchanged = [one["value"] == other["value"] for one, other in zip(before, after, strict=True)]
    assert unchanged == [True] * 2 + [False] * 4


def test_a_small_space_is_tried_once_and_overwrite_starts_anew(tmp_path):
    two_points = "model=linear", "space=none", "model.c=choice(1,2)", "search.workers=2"
    assert sorted(row["model.c"] for row in sweep(tmp_path, *two_points)) == ["", "1", "2"]
    assert "Which hyperparameters" not in (tmp_path / "report.html").read_text()
    assert len(sweep(tmp_path, "model=svm", "search.trials=2", "overwrite=true")) == 2
    train(tmp_path, "model=linear", "overwrite=true")
    assert not {"trials.csv", ".sweep", "study.db", "best.yaml"} & {path.name for path in tmp_path.iterdir()}
    assert "already holds results" in refusal("sweep", *two_points, f"output_dir={tmp_path}")


def test_importances_need_enough_trials_and_then_find_the_key_that_matters():
    space, points = dict.fromkeys("xy", FloatDistribution(0, 1)), np.random.default_rng(0).random((40, 2)).tolist()
    made = (optuna.trial.create_trial(params={"x": x, "y": y}, distributions=space, value=y) for x, y in points)
    trials = [Trial(*pair) for pair in enumerate(made)]
    assert parameter_importance(trials[:5]) == {} and parameter_importance(trials)["y"] > 0.7


def test_a_job_s_time_limit_fails_no_trial(tmp_path, monkeypatch):
    def time_out(c):
        if c == 2 and len(list(tmp_path.glob("cut*"))) < 3:
            (tmp_path / f"cut{os.getpid()}").touch()
            raise UncompletedJobError("timed out")

    patch_trials(monkeypatch, time_out)
    rows = sweep(tmp_path / "run", "space=none", "model=linear", "model.c=choice(1,2)", "search.workers=1")
    assert [row["state"] for row in rows] == ["complete"] * 3 and len(list(tmp_path.glob("cut*"))) == 3


@pytest.mark.parametrize("where", ["trial", "study"])
def test_a_full_disk_ends_a_sweep_in_plain_words(tmp_path, monkeypatch, where):
    def fill(*_):
        if where == "trial":
            raise OSError(errno.ENOSPC, "No space left on device")
        raise sqlalchemy.exc.OperationalError("INSERT", (), Exception("database or disk is full"))

    patch_trials(monkeypatch, fill)
    assert "disk space" in refusal("sweep", "model=linear", *QUICK[1:], f"output_dir={tmp_path}")
    monkeypatch.undo()
    assert {row["state"] for row in sweep(tmp_path, "model=linear", "search.trials=2")} == {"complete"}


def test_a_gpu_gets_one_worker():
    plan = SimpleNamespace(settings=SimpleNamespace(workers=None), space={}, defaults={})
    dataset = SimpleNamespace(workspace=SimpleNamespace(workers=8))
    for accelerator, count in (("cpu", 8), ("gpu", 1)):
        plan.experiment_for = lambda _, name=accelerator: experiment(f"trainer.accelerator={name}")
        assert local_workers.LocalWorkers(plan, dataset).count == count


@pytest.mark.parametrize(
    "arguments",
    [
        ["model=fusion"],
        ["scenario=3"],
        ["scenario=stress", "features=bigram"],
        [
            "scenario=words",
            "model.autoencoder.epochs=1",
            "model.autoencoder.code_units=32",
            "model=autoencoder_attention",
        ],
        ["model=linear", "features=choice(acoustic204,frames)", "audio.trim_db=choice(31,32)", "workers=2"],
    ],
)
def test_other_models_and_keys_can_be_searched(tmp_path, demo, arguments):
    data = () if "scenario=words" in arguments else manifest(tmp_path / "m.csv", demo[::3])
    train(tmp_path, *data, *arguments, "search.trials=3", "search.folds=2", command="sweep")
    rows = read_rows(tmp_path / "trials.csv")
    assert len(rows) == 3 and all(row["value"] for row in rows)


def test_a_default_outside_the_space_displaces_no_choice_and_the_saved_config_repeats_the_sweep(tmp_path, demo):
    data = manifest(tmp_path / "m.csv", demo[::3])
    rows = sweep(tmp_path / "run", *data, "space=none", "model=svm,linear", "search.trials=3", "trainer.max_epochs=1")
    assert {row["model"] for row in rows} == {"bilstm_cnn", "svm", "linear"}
    emotune("sweep", "-cd", tmp_path / "run", "-cn", "config", f"output_dir={tmp_path / 'again'}")
    assert {(row["model"], row["value"]) for row in read_rows(tmp_path / "again/trials.csv")} == {
        (row["model"], row["value"]) for row in rows
    }


def test_trials_whose_study_is_elsewhere_are_not_replaced(tmp_path):
    rows = sweep(tmp_path, "model=linear", "search.trials=2")
    (tmp_path / "study.db").unlink()
    assert "search.storage" in refusal("sweep", "model=linear", *QUICK[1:], f"output_dir={tmp_path}")
    assert read_rows(tmp_path / "trials.csv") == rows
