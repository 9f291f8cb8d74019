"""No command loses a file."""

import errno
import shutil
from pathlib import Path

import filelock
import pytest
from helpers import QUICK, emotune, refusal, train, write_rows

from emotune.report import publishing
from emotune.report.run_folder import RESULTS, claimed, new_folder, staged


@pytest.fixture
def run(tmp_path, trained):
    return shutil.copytree(trained, tmp_path / "run")


def test_results_are_replaced_only_when_asked_and_only_when_the_new_ones_are_whole(run, trained, monkeypatch):
    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (run / "notes.txt").write_text("mine")
    assert "overwrite=true" in refusal("train", f"output_dir={run}")
    with monkeypatch.context() as patch:
        patch.setattr(publishing, "write_json", full_disk)
        assert "disk space" in refusal("train", *QUICK, "model=linear", "overwrite=true", f"output_dir={run}")
    assert (run / "model/model.json").read_bytes() == (trained / "model/model.json").read_bytes()
    train(run, "model=linear", "overwrite=true")
    assert "Linear" in (run / "model/model.json").read_text() and (run / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("beside_results", [False, True])
@pytest.mark.parametrize(
    ("name", "command"),
    [("model/network.py", "train"), ("config.yaml", "train"), ("curves.csv", "train"), ("trials.csv", "sweep")],
)
def test_a_file_that_the_user_wrote_or_edited_is_never_replaced(tmp_path, run, beside_results, name, command):
    folder = run if beside_results else tmp_path / "project"
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text("mine")
    for flag in ("false", "true"):
        message = refusal(command, "logger=csv", f"overwrite={flag}", f"output_dir={folder}")
        assert name in message and "overwrite" not in message
    assert (folder / name).read_text() == "mine"


def test_a_file_that_appears_during_a_run_is_kept(tmp_path):
    with staged(tmp_path) as stage:
        (stage / "config.yaml").write_text("new")
        (tmp_path / "config.yaml").write_text("mine")
    assert sorted(path.read_text() for path in tmp_path.glob("config*.yaml")) == ["mine", "new"]


def test_no_command_replaces_its_own_input(tmp_path, run, demo):
    table, clip = write_rows(tmp_path / "clips.csv", demo[:2]), Path(shutil.copy(demo[0]["path"], tmp_path / "clip"))
    (link := tmp_path / "link.csv").symlink_to(table)
    listing = write_rows(tmp_path / "listing.csv", [{"path": clip}])
    before = {path: path.read_bytes() for path in (table, clip, *run.rglob("*")) if path.is_file()}
    for arguments in (
        ["train", "data=manifest", f"data.path={run / 'predictions.csv'}", f"output_dir={run}"],
        ["train", "-cd", run, "-cn", "config", f"output_dir={run}"],
        ["predict", f"model={run}", f"input={link}", f"output={table}"],
        ["predict", f"model={run}", f"input={listing}", f"output={clip}"],
        ["transcribe", "data=manifest", f"data.path={table}", f"output={table}"],
        ["export", f"model={run}", f"output={run / 'model/weights.safetensors'}"],
    ):
        assert "replace" in refusal(*arguments, "overwrite=true")
    assert before == {path: path.read_bytes() for path in before}


@pytest.mark.parametrize("suffix", ["xlsx", "tsv", "jsonl"])
def test_an_output_holds_what_its_name_promises(tmp_path, trained, demo, suffix):
    import pandas as pd

    output = tmp_path / f"labels.{suffix}"
    emotune("predict", f"model={trained}", f"input={demo[0]['path']}", f"output={output}")
    read = {"xlsx": pd.read_excel, "tsv": pd.read_table, "jsonl": lambda path: pd.read_json(path, lines=True)}[suffix]
    assert list(read(output).status) == ["ok"]


def test_runs_never_share_a_folder(tmp_path):
    assert new_folder() != new_folder()
    with claimed(tmp_path, RESULTS, False):
        assert "Another run" in refusal("train", f"output_dir={tmp_path}")


def test_the_lock_is_released_before_it_is_removed_as_windows_requires(tmp_path, monkeypatch):
    def unlink(path, missing_ok=False, real=Path.unlink):
        with filelock.FileLock(path, timeout=0):
            removed.append(path.name)
        real(path, missing_ok)

    removed = []
    with claimed(tmp_path, RESULTS, False):
        monkeypatch.setattr(Path, "unlink", unlink)
    assert removed[-1:] == [".lock"]


def test_a_check_and_a_run_share_a_folder_and_neither_replaces_the_other(run, trained):
    for overwrite in ("false", "true"):
        emotune("check", "model=linear", "workers=1", f"overwrite={overwrite}", f"output_dir={run}")
    assert (run / "model/model.json").read_bytes() == (trained / "model/model.json").read_bytes()
    train(run, "model=linear", "overwrite=true")
    assert (run / "check.json").exists() and (run / "suspects.csv").exists()
