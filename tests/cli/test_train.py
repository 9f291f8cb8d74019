import json
import os
import resource
import shutil
import subprocess
import sys
import time
import zipfile

import numpy as np
import pytest
import yaml
from helpers import QUICK, RATE, ROOT, emotune, manifest, read_rows, refusal, script, tone, train, write_wav


def test_the_script_leaves_its_files_says_little_and_its_config_repeats_it(tmp_path):
    result = script(
        "train.py",
        "trainer.max_epochs=3",
        "trainer.members=1",
        "augment=[]",
        "robustness_clips=5",
        "split.folds=2",
        "seed=3",
        cwd=tmp_path,
    )
    (folder,) = (tmp_path / "outputs").iterdir()
    assert result.returncode == 0 and folder.name in result.stdout and "synthetic" in result.stdout
    assert "Warning" not in result.stderr and len(result.stderr.splitlines()) < 15
    assert {path.name for path in folder.iterdir()} == {
        "config.yaml",
        "metrics.json",
        "predictions.csv",
        "model",
        "report.html",
        "wandb",
        "figures",
        "tables",
        ".written.json",
    }
    emotune("train", "--config-path", folder, "--config-name", "config", f"output_dir={tmp_path / 'again'}")
    assert (tmp_path / "again/predictions.csv").read_bytes() == (folder / "predictions.csv").read_bytes()


def test_the_script_fails_with_one_line():
    result = script("train.py", "model.dropout=2")
    assert (
        result.returncode == 1 and result.stderr.startswith("error: model.dropout=2") and result.stderr.count("\n") == 1
    )


def test_multirun_gives_each_seed_its_folder_and_its_result(tmp_path):
    emotune("train", "-m", *QUICK, "seed=0,1", f"output_dir={tmp_path}")
    assert read_rows(tmp_path / "0/predictions.csv") != read_rows(tmp_path / "1/predictions.csv")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["model.lstm_unit=8"], "Did you mean model.lstm_units?"),
        (["modle=svm"], "Did you mean model?"),
        (["data=emodbb"], "Did you mean emodb?"),
        (["model.dropout=1.5"], "model.dropout=1.5 is not allowed"),
        (["data.batch_size=0"], "data.batch_size=0 is not allowed"),
        (["model.activation=gelu"], "Choose one of"),
        (["optimizer.lr=fast"], "optimizer.lr=fast"),
        (["data=emodb", "data.path=/no/such, é [place]"], "/no/such, é [place] does not exist"),
        (["data=tess"], "data.path=PATH"),
        (["+calbacks.x=1"], "reads no key calbacks"),
        (["+search.trials=3"], "reads no key search"),
        (["one path", "another"], "Quote a path"),
        (["scenario.classes=[anger,sad"], "quote it"),
        (["seed=1,2"], "--multirun"),
        (["augment=[echo]"], "not an augmentation"),
        (["optimizer=sgd", "optimizer.lr=1e20", "model.activation=linear"], "Lower optimizer.lr"),
    ],
)
def test_a_slip_gets_a_short_message(tmp_path, arguments, words):
    message = refusal("train", *QUICK, *arguments, f"output_dir={tmp_path / 'run'}")
    assert words in message and len(message) < 400 and not (tmp_path / "run").exists()


def test_paths_may_hold_what_hydra_would_read_as_its_own(tmp_path, trained):
    configs = shutil.copytree(trained, tmp_path / "lr=0.1")
    emotune(
        "train", "-cd", configs, "-cn", "config", "trainer.max_epochs=1", f"output_dir={tmp_path}/a${{b}}_${{seed}}"
    )
    assert (tmp_path / "a${b}_0/metrics.json").exists()


def test_the_stock_optuna_sweeper_gets_the_validation_score(tmp_path):
    stock = "hydra/sweeper=optuna", "hydra.sweeper.n_trials=2", "hydra.sweeper.n_jobs=1"
    search = "hydra.sweeper.direction=maximize", "model=linear", "model.c=tag(log,interval(0.001,10))"
    emotune("train", "-m", *QUICK, *stock, *search, f"output_dir={tmp_path}")
    scores = [json.loads(path.read_text())["validation"]["uar"] for path in tmp_path.glob("*/metrics.json")]
    best = yaml.safe_load((tmp_path / "optimization_results.yaml").read_text())["best_value"]
    assert len(scores) == 2 and best == max(scores)


def test_one_s_own_data_keeps_all_its_labels_and_a_scenario_says_what_it_leaves_out(tmp_path, demo):
    data = *manifest(tmp_path / "m.csv", demo[::2]), "model=linear"
    assert len(train(tmp_path / "all", *data)["data"]["classes"]) == 5
    assert "leaves out 32 of 160 rows: neutral (32)" in train(tmp_path / "four", *data, "scenario=1")["notes"][0]


def test_all_bad_rows_are_listed_together_or_skipped_and_recorded(tmp_path, demo):
    good = [row | {"start": "", "end": ""} for row in demo]
    write_wav(tmp_path / "silent.wav", np.zeros(RATE))
    write_wav(tmp_path / "stub.wav", tone(seconds=0.02))
    changes = [
        {"path": "gone.wav"},
        {"path": "silent.wav"},
        {"path": "stub.wav"},
        {"label": ""},
        {"start": "2", "end": "1"},
        {"stress": "maybe"},
        {"label": "sad"},
    ]
    arguments = (
        *manifest(tmp_path / "m.csv", good + [good[0] | change for change in changes]),
        "model=linear",
        "scenario=1",
    )
    message = refusal("train", *arguments, f"output_dir={tmp_path / 'run'}")
    assert all(f"row {number}" in message for number in (2, *range(322, 329))) and "data.skip_bad=true" in message
    assert train(tmp_path / "run", *arguments, "data.skip_bad=true")["data"]["items"] == 255
    assert len(read_rows(tmp_path / "run/skipped.csv")) == 8


def test_extraction_survives_a_kill_and_a_full_disk(tmp_path, demo):
    arguments = *manifest(tmp_path / "m.csv", demo), "scenario=1", "model=linear", f"cache_dir={tmp_path / 'cache'}"
    command = [sys.executable, ROOT / "train.py", *QUICK, *arguments, f"output_dir={tmp_path / 'run'}"]
    process = subprocess.Popen(command)
    while len(list(tmp_path.glob("cache/features/*/*"))) < 20 and process.poll() is None:
        time.sleep(0.02)
    process.kill()
    process.wait()
    cramped = subprocess.run(
        command,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
    )
    assert cramped.returncode == 1 and "disk space" in cramped.stderr and "Traceback" not in cramped.stderr
    assert 0 < train(tmp_path / "run", *arguments)["data"]["extracted"] <= 256 - 19


def test_a_wheel_trains_from_any_folder_with_a_corpus_features_and_model_from_outside(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
        capture_output=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    page = (ROOT / "docs/extending.md").read_text()
    for block in page.split("```")[1::2]:
        if (lines := block.splitlines()[1:])[0].startswith("# mine/"):
            (path := tmp_path / lines[0][2:]).parent.mkdir(parents=True, exist_ok=True)
            path.write_text("\n".join(lines[1:]))
    for speaker in range(5):
        for take in range(6):
            write_wav(
                tmp_path / f"clips/s{speaker}-{'calm' if take % 2 else 'anger'}-{take}.wav",
                tone(100 + 9 * speaker + take, level=0.05 if take % 2 else 0.4),
            )
    options = {
        "cwd": tmp_path,
        "check": True,
        "text": True,
        "stdout": subprocess.PIPE,
        "env": os.environ | {"PYTHONPATH": "site:mine", "EMOTUNE_PLUGINS": "loudness,mlp"},
    }
    assert (
        "site/emotune"
        in subprocess.run([sys.executable, "-c", "import emotune; print(emotune.__file__)"], **options).stdout
    )
    command = next(line for line in page.splitlines() if "emotune sweep" in line).split("emotune")[1].split()
    subprocess.run(
        [
            sys.executable,
            "-m",
            "emotune",
            *command,
            "audio.detector=none",
            "search.folds=2",
            "logger=none",
            "output_dir=run",
        ],
        **options,
    )
    assert json.loads((tmp_path / "run/metrics.json").read_text())["test"]["uar"] == 1
    assert (
        ",anger,"
        in subprocess.run(
            [sys.executable, "-m", "emotune", "predict", "model=run", "input=clips/s0-anger-0.wav"], **options
        ).stdout
    )


def test_imports_run_one_way():
    import ast

    order = [
        "int8",
        "corpora",
        "audio",
        "text",
        "features",
        "tasks",
        "models",
        "inference",
        "dataset",
        "training",
        "evaluation",
        "search",
        "report",
        "api",
        "cli",
    ]
    for path in (ROOT / "src/emotune").glob("*/**/*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        modules = [n.module for n in nodes if isinstance(n, ast.ImportFrom)] + [
            a.name for n in nodes if isinstance(n, ast.Import) for a in n.names
        ]
        package = path.relative_to(ROOT).parts[2]
        later = tuple(f"emotune.{name}" for name in order[order.index(package) + 1 :])
        barred = later + ("hydra", "omegaconf") * (package not in ("api", "cli"))
        assert not [name for name in modules if name.startswith(barred)], path


def test_one_default_network_in_three_folds_is_above_egemaps_on_emodb(tmp_path, corpora):
    quick = "logger=none", "split.folds=3", "trainer.members=1", "robustness_clips=0", "report_figures=false"
    emotune("train", corpora / "emodb", *quick, f"output_dir={tmp_path}")
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["test"]["uar"] > 0.7 and metrics["test"]["items"] == 535 and len(metrics["data"]["classes"]) == 7
    assert metrics["protocol"]["split"] == "cv" and metrics["protocol"]["speaker_independent"]
