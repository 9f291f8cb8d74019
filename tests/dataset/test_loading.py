"""From corpora to one dataset."""

import shutil
from pathlib import Path

import numpy as np
from helpers import experiment, manifest, refusal, train, write_rows

from emotune.audio.inspection import inspect_recordings
from emotune.cache import Cache
from emotune.corpora.item import Item
from emotune.features.acoustic204 import Acoustic204
from emotune.features.extraction import extract
from emotune.workspace import Workspace


def test_a_second_corpus_is_tested_on_the_shared_classes(tmp_path, demo):
    other = [row | {"label": {"anger": "Angry", "fear": "shy"}.get(row["label"], row["label"])} for row in demo[200:]]
    tests = [f"test_{argument}" for argument in manifest(tmp_path / "b.csv", other)]
    metrics = train(
        tmp_path / "run", *manifest(tmp_path / "a.csv", demo[:240]), *tests, "scenario=emotion", "model=linear"
    )
    assert metrics["data"]["classes"] == ["anger", "happy", "neutral", "sad"] and metrics["test"]["items"] == 96
    assert metrics["protocol"]["speaker_independent"] and "40 training items" in metrics["notes"][0]


def test_corpora_can_be_joined_and_a_nested_copy_counts_once(tmp_path, demo):
    for row in demo[:80:4]:
        for root in ("mine", "mine/copy"):
            (folder := tmp_path / root / row["label"]).mkdir(parents=True, exist_ok=True)
            shutil.copy(row["path"], folder)
    also = "also=folders", f"also.folders.path={tmp_path / 'mine'}", "also.folders.speaker_pattern=^([^_]+)_"
    metrics = train(
        tmp_path / "run", *manifest(tmp_path / "m.csv", demo[80:]), *also, "scenario=emotion", "model=linear"
    )
    assert metrics["data"]["items"] == 240 + 20 and metrics["protocol"]["speaker_independent"]


def test_an_added_corpus_brings_no_class_of_its_own_and_no_stress_labels_for_emotions(tmp_path, demo):
    main = *manifest(tmp_path / "m.csv", [row for row in demo[80:] if row["label"] != "fear"]), "model=linear"

    def also(rows):
        return "also=manifest", f"also.manifest.path={write_rows(tmp_path / 'added.csv', rows)}"

    metrics = train(tmp_path / "run", *main, *also(demo[:80]), "scenario=emotion")
    assert "fear" not in metrics["data"]["classes"] and "left out: fear" in metrics["notes"][0]
    stress_only = also([{"text": "oh no", "label": "stress"}])
    assert "only stress labels" in refusal("train", *main, *stress_only, "scenario=2", f"output_dir={tmp_path / 'x'}")


def test_a_repeated_augmentation_gives_another_copy(demo):
    items, audio, workspace = [Item(path=Path(demo[0]["path"]))], experiment().data.audio, Workspace(Cache(None))
    examples, _ = extract(
        Acoustic204(), audio, items, inspect_recordings(items, audio, workspace), workspace, ["noise"] * 2
    )
    assert len(np.unique(examples.values, axis=0)) == 3


def test_stress_levels_and_contradictions_are_not_guessed_at(tmp_path, demo):
    rows = [{"path": row["path"], "label": str(n % 2)} for n, row in enumerate(demo[:8])]
    rows += [rows[0] | {"label": "yes"}, {"path": demo[9]["path"], "label": "2"}]
    message = refusal("train", *manifest(tmp_path / "m.csv", rows), "scenario=stress", f"output_dir={tmp_path / 'run'}")
    assert message.startswith("error: 3 of 10") and "reads '2'" in message and "same recording" in message
