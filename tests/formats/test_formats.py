"""What an earlier release stored must open in this one. Never regenerate a sample; add one for each new version.

A sample is a zip of tiny runs on the demo. expected.json has each model's probabilities for clips.csv or, in the early
sample, for `probes`.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import RATE, emotune, read_rows, refusal, tone, write_rows

import emotune as package
from emotune.audio.speech import Detection


def probes():
    time = np.arange(RATE) / RATE
    noise = np.sin(1e4 * time**2 * 7.3) * np.sin(9e3 * time**3)
    return [
        ((tone(hertz, 1) * (1.2 + np.sin(9 * time)) + 0.02 * noise).astype(np.float32), RATE) for hertz in (110, 240)
    ]


def study_table(path):
    rows = [
        {"text": f"{word} day {'abcdef'[n % 6] * (1 + n // 6)}", "label": word}
        for word in ("sad", "happy")
        for n in range(24)
    ]
    return write_rows(path, rows)


def unpacked(name, folder):
    shutil.unpack_archive(Path(__file__).with_name(f"{name}.zip"), folder)
    return folder


@pytest.mark.parametrize("sample", ["version1_early", "version1", "version2"])
def test_stored_models_give_the_answers_they_gave(tmp_path, monkeypatch, sample):
    expected = json.loads((unpacked(sample, tmp_path) / "expected.json").read_text())
    assert len(expected) >= 5
    for name, probabilities in expected.items():
        model = package.load(tmp_path / name)
        if sample == "version1_early" and model.reads_audio:
            assert set(model.predict((tone(50, 2), RATE)).status) == {"no_speech"}
            monkeypatch.setattr(Detection, "has_speech", lambda _: True)  # the probes are tones
        early_inputs = probes() if model.reads_audio else ["It made me furious!", "so calm"]
        result = model.predict(early_inputs if sample == "version1_early" else tmp_path / "clips.csv", workers=1)
        np.testing.assert_allclose(result.filter(like="p_"), probabilities, atol=2e-3, err_msg=name)
        monkeypatch.undo()


@pytest.mark.parametrize("sample", ["version1_early", "version1", "version2"])
def test_a_stored_study_continues(tmp_path, sample):
    study = unpacked(sample, tmp_path) / "study"
    before, table = read_rows(study / "trials.csv"), tmp_path / "clips.csv"
    if sample == "version1_early":
        study_table(table)
        (study / "config.yaml").rename(tmp_path / "config.yaml")  # this sample lacks the rest of its results
    config = "-cd", tmp_path if sample == "version1_early" else study, "-cn", "config"
    cache = f"cache_dir={tmp_path / 'cache'}"
    emotune("sweep", *config, f"data.path={table}", cache, "search.trials=3", f"output_dir={study}")
    after = read_rows(study / "trials.csv")
    assert after[:2] == before and [row["state"] for row in after] == ["complete"] * 3


@pytest.mark.parametrize("sample", ["version1", "version2"])
def test_a_stored_config_repeats_its_run_and_its_folder_can_be_replaced(tmp_path, sample):
    run = unpacked(sample, tmp_path) / "run"
    before, config = read_rows(run / "predictions.csv"), shutil.copy(run / "config.yaml", tmp_path)
    where = f"data.path={tmp_path / 'clips.csv'}", f"cache_dir={tmp_path / 'cache'}", f"output_dir={run}"
    emotune("train", "-cd", Path(config).parent, "-cn", "config", *where, "overwrite=true")
    after = read_rows(run / "predictions.csv")
    assert [(row["fold"], row["predicted"]) for row in after] == [(row["fold"], row["predicted"]) for row in before]


def test_an_interrupted_study_continues_under_its_own_command_though_defaults_have_changed(tmp_path):
    study = unpacked("version1", tmp_path) / "study"
    overrides = "data=manifest", "scenario=emotion", "model=svm", "workers=1", "logger=none", "search.folds=2"
    overrides += "trainer.max_epochs=8", "trainer.members=2", "search.workers=1"
    for name in ("config.yaml", "best.yaml", "metrics.json", "predictions.csv"):
        (study / name).unlink()
    shutil.rmtree(study / "model")
    before = read_rows(study / "trials.csv")
    where = f"data.path={tmp_path / 'clips.csv'}", f"cache_dir={tmp_path / 'cache'}", f"output_dir={study}"
    for trials in (3, 4):
        emotune("sweep", *overrides, *where, f"search.trials={trials}")
        after = read_rows(study / "trials.csv")
        assert after[:2] == before and len(after) == trials
    assert "audio.normalize was False" in refusal("sweep", *overrides, *where, "audio.normalize=true")
