import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import MagicMock

import pytest
import wandb
from helpers import manifest, read_rows, train
from wandb.sdk.lib import urls, wbauth

from emotune.report.tracking import Record, WandbTracker, tracking
from emotune.report.wandb_session import without_private

KEY = "a" * 40
TRACKER, TRIAL = WandbTracker("project", None, False), Record("trial", {}, {}, [])


@pytest.fixture
def user(tmp_path, monkeypatch):
    """A home with no W&B settings. No run starts and nothing connects; `user.modes` says how each would have run."""
    wandb.teardown()
    for name in [name for name in os.environ if name.startswith("WANDB_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("WANDB_CONFIG_DIR", str(tmp_path / "config"))
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("a connection was opened"))
    monkeypatch.setattr("wandb.sdk.wandb_setup._WandbSetup.ensure_service", lambda _: None)
    user = MagicMock(modes=[])

    def init(*_, mode, settings, **options):
        assert 0 < settings.finish_timeout <= 120 and os.environ["WANDB_ERROR_REPORTING"] == "false"
        user.modes.append(mode or wandb.setup().settings.mode)
        return user.run

    monkeypatch.setattr(wandb, "init", init)
    return user


@pytest.mark.parametrize(
    ("credentials", "command", "mode"),
    [
        (None, None, "offline"),
        ("variable", None, "online"),
        ("login", None, "online"),
        ("variable", "offline", "offline"),
        ("login", "disabled", "disabled"),
        (None, "disabled", "disabled"),
    ],
)
def test_wandb_s_own_commands_decide_the_mode(user, tmp_path, monkeypatch, credentials, command, mode):
    if credentials == "variable":
        monkeypatch.setenv("WANDB_API_KEY", KEY)
    if credentials == "login":
        wbauth.write_netrc_auth(host=urls.DEFAULT_BASE_URL, api_key=KEY)
    if command:  # as `wandb offline` and `wandb disabled` do
        files = wandb.Settings().read_system_settings()
        files.set("mode", command)
        files.save()
    wandb.teardown()
    before = dict(os.environ)
    with tracking(TRACKER, tmp_path / "run", {}) as session:
        session.send(TRIAL)
    assert user.modes == [mode] and dict(os.environ) == before


def test_curves_arrive_while_the_fit_runs_and_a_failed_run_is_marked(user, tmp_path):
    with pytest.raises(InterruptedError), tracking(TRACKER, tmp_path, {}) as session:
        session.loggers.log(session.loggers.new_fit("fit"), {"epoch": 1, "val/uar": 0.5})
        deadline = time.monotonic() + 20
        while not user.run.log.called and time.monotonic() < deadline:
            time.sleep(0.05)
        user.run.log.assert_called_once_with({"fit_1/epoch": 1, "fit_1/val/uar": 0.5})
        raise InterruptedError
    user.run.finish.assert_called_once_with(exit_code=1)


def test_paths_secrets_and_sentences_are_private(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.csv").touch()
    public = {"name": "openai/whisper-tiny", "monitor": "val/uar", "units": [1, 2], "lr": 0.1}
    private = {"root": "clips", "dirpath": "x", "a": "~/x", "b": ["C:\\x"], "c": "mine.csv", "d": "I am furious"}
    assert without_private({"data": public | private, "search.storage": "x"}) == {"data": public}


@pytest.mark.parametrize("loop", [[], ["callbacks=lr_monitor"]])
def test_wandb_gets_config_curves_and_matrix_but_no_names_or_words(tmp_path, demo, capsys, loop):
    data = manifest(tmp_path / "private.csv", demo)
    metrics = train(tmp_path / "run", *data, "model=fusion", "logger=wandb", "workers=2", *loop)
    assert capsys.readouterr().err.count("wandb sync") == 1 and "WANDB_SERVICE" not in os.environ
    (record,) = tmp_path.glob("run/wandb/offline-run-*/*.wandb")
    inspect = [Path(sys.executable).with_name("wandb"), "leet", "inspect", "--summary", "--json", record]
    summary = json.dumps(json.loads(subprocess.check_output(inspect)))
    logged = "test.uar", "validation_loss", "val/uar", "train/loss", "fit_1/train/loss", "fit_2/val/uar"
    assert all(f'"{name}"' in summary for name in logged) and ("lr-" in summary) == bool(loop)
    assert str(metrics["test"]["items"]) in summary and "confusion_matrix" in summary
    sent = record.read_bytes() + b"".join(path.read_bytes() for path in record.parent.glob("files/**/*.*"))
    assert b"lstm_units" in sent
    assert not any(word in sent for word in (b".wav", b"private.csv", b"furious", b"workers=2"))


def test_a_failing_tracker_costs_no_result(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(wandb, "init", lambda *_, **__: 1 / 0)
    assert train(tmp_path, "logger=wandb")["test"]["items"]
    assert capsys.readouterr().err.count("tracker failed") == 1


def test_the_csv_logger_writes_the_curves(tmp_path):
    train(tmp_path, "logger=csv")
    assert [float(row["epoch"]) for row in read_rows(tmp_path / "curves.csv")] == [1, 2, 3, 4]
    first, *_, last = (float(row["train_score"]) for row in read_rows(tmp_path / "curves.csv"))
    assert 0.1 < first < last <= 1
