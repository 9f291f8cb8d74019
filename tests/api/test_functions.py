import json
import shutil
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, RATE, ROOT, manifest, train

import emotune
from emotune.audio.reader import read
from emotune.features.acoustic204 import named_values

SCRIPT = """
import gc, json, logging, os, signal, sys, warnings
import numpy as np, pandas as pd, threadpoolctl, torch
import emotune
from emotune import parallel
from emotune.features.feature_set import FeatureSet, Layout

class Level(FeatureSet, frozen=True):
    def layout(self):
        return Layout("vector", {"level": 2})

    def compute(self, inputs, rate):
        return [np.log([[window.std(), np.abs(np.diff(window)).mean()]], dtype=np.float32) for window in inputs]

def state():
    levels = [logging.getLogger(name).level for name in ("", "emotune", "hydra", "smac")]
    pools = {pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
    return [torch.get_num_threads(), gc.isenabled(), gc.get_freeze_count(), list(warnings.filters), levels,
            list(logging.root.handlers), dict(os.environ), os.getcwd(), sys.argv[:], torch.get_rng_state().tolist(),
            signal.getsignal(signal.SIGINT), [pools[path] for path in first_pools]]

print("the script runs")
parallel.can_fork = lambda: False  # as on macOS and Windows
torch.set_num_threads(2)
first_pools = [pool["filepath"] for pool in threadpoolctl.threadpool_info()]
before, quick = state(), (*json.loads(sys.argv[1]), "workers=2")
emotune.train("m.csv", *quick, "trainer.max_epochs=1", output_dir="spawned")
emotune.sweep("m.csv", *quick, "model=linear", "search.trials=2", "search.folds=2", features=Level(), output_dir="own")
changed = [(a, b) for a, b in zip(before, state()) if a != b]
assert not changed, changed
"""


def test_a_frame_of_arrays_or_paths_gives_the_command_line_s_run(tmp_path, demo, monkeypatch):
    rows, quick = demo[::4], (*QUICK, "model=linear")
    expected = train(tmp_path / "command", *manifest(tmp_path / "m.csv", rows), "model=linear")["test"]
    frame = pd.DataFrame(rows)
    monkeypatch.chdir(Path(rows[0]["path"]).parent)
    arrays = frame.drop(columns="path").assign(audio=[(read(Path(row["path"]), RATE), RATE) for row in rows])
    for name, data in (("arrays", arrays), ("paths", frame.assign(path=[Path(p).name for p in frame.path]))):
        run = emotune.train(data, *quick, output_dir=tmp_path / name)
        assert run.metrics["test"] == expected and run.folder == tmp_path / name
    columns = [name for name in run.predictions if name.startswith("p_")]
    np.testing.assert_allclose(run.predict(run.predictions.path)[columns], run.predictions[columns], atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["data=demo", "model.lstm_unit=3"], "Did you mean"), ([None, "--cfg", "job"], "command line"), ([3], "int")],
)
def test_a_slip_raises_instead_of_exiting(arguments, cause):
    with pytest.raises(emotune.UserError, match=cause):
        emotune.train(*arguments)


def test_extract_gives_a_named_row_for_each_item_in_its_order(demo):
    frame = pd.DataFrame({"path": [row["path"] for row in demo[:3]]}, index=[7, 5, 6])
    table = emotune.extract(frame, "audio.trim_db=null", "audio.detector=none", workers=1)
    assert table.shape == (3, 204) and list(table.index) == [7, 5, 6]
    assert table.loc[5].to_dict() == pytest.approx(named_values(read(Path(demo[1]["path"]), RATE), RATE), rel=1e-5)


def test_an_unguarded_script_with_its_own_class_runs_once_without_fork_and_changes_no_global_state(tmp_path, demo):
    manifest(tmp_path / "m.csv", demo[::5])
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "script.py", json.dumps(QUICK)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout == "the script runs\n" and "__main__.Level" in (tmp_path / "own/model/model.json").read_text()


def test_the_example_notebook_runs_headless(tmp_path):
    notebook = nbformat.read(ROOT / "notebooks/tour.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, timeout=200, resources={"metadata": {"path": tmp_path}}).execute()
    stored = [json.loads(path.read_text()) for path in tmp_path.glob("outputs/*/metrics.json")]
    assert len(stored) == 3 and all(metrics["test"]["uar"] > 0.3 for metrics in stored)


def test_extract_needs_no_labels_and_takes_audio_as_parquet_files_hold_it(tmp_path, demo):
    files = [Path(shutil.copy(row["path"], tmp_path / f"{number}.wav")) for number, row in enumerate(demo[:2])]
    expected = emotune.extract(pd.DataFrame({"path": files}), workers=1).to_numpy()
    held = pd.DataFrame({"audio": [{"bytes": file.read_bytes(), "path": "gone.wav"} for file in files]})
    held["embedding"] = [np.ones(3)] * 2
    for data in (held, tmp_path, files[0]):
        found = emotune.extract(data, workers=1).to_numpy()
        np.testing.assert_array_equal(found, expected[: 1 if data is files[0] else 2])
    pd.DataFrame({"path": files}).to_csv(table := tmp_path / "clips.csv", index=False)
    np.testing.assert_array_equal(emotune.extract(table, workers=1), expected)


def test_a_run_does_not_answer_with_the_model_that_replaced_it(tmp_path):
    first, second = (
        emotune.train(None, *QUICK, "model=linear", logger=None, seed=seed, output_dir=tmp_path, overwrite=True)
        for seed in (0, 1)
    )
    assert len(second.predictions)
    with pytest.raises(emotune.UserError, match="replaced"):
        first.predict("clip.wav")


def test_extract_keeps_the_index_of_the_rows_that_are_left(demo):
    frame = pd.DataFrame(demo[::40], index=list("abcdefgh")).assign(label=["sad", "x"] * 4)
    assert list(emotune.extract(frame, "data.labels={x:null}", "workers=1").index) == list("aceg")
