import json

import numpy as np
import pytest
import yaml
from helpers import emotune, manifest, probabilities, read_rows, refusal

import emotune as package
from emotune.api import auto
from emotune.errors import UserError
from emotune.features import extraction
from emotune.pretrained import Pretrained

QUICK = "logger=none", "workers=1", "robustness_clips=0", "report_figures=false", "augment=[]", "search.folds=2"


@pytest.fixture
def portfolio(tmp_path, whisper_tiny):
    """Arguments that choose a portfolio small enough for a test."""
    layers = {
        f"layer_{n}": ["model=kernel_ridge", f"features.layers=[{n},{n}]", "features.pooling=mean"] for n in (1, 2)
    }
    tiny = ["features=whisper", f"features.weights.name={whisper_tiny}", "features.layers=[1,2]"]
    absent = ["features=whisper", "features.weights.name=nobody/nothing"]
    linear = {"linear": ["model=linear"]}
    families = {
        "huge": {"source": "audio", "cost": 1000, "features": absent, "candidates": linear},
        "absent": {"source": "audio", "cost": 0.001, "features": absent, "candidates": linear},
        "tiny": {"source": "audio", "cost": 0.01, "features": tiny, "candidates": layers},
        "mfcc": {"source": "audio", "cost": 0.002, "features": ["features=mfcc38"], "candidates": linear},
        "bigram": {"source": "text", "cost": 1e-4, "features": ["features=bigram"], "candidates": linear},
    }
    families = {name: own | {"is_fallback": name in ("mfcc", "bigram")} for name, own in families.items()}
    (tmp_path / "mine/portfolio").mkdir(parents=True)
    (tmp_path / "mine/portfolio/small.yaml").write_text(yaml.safe_dump({"families": families}, sort_keys=False))
    return "-cd", tmp_path / "mine", "portfolio=small", *QUICK


@pytest.fixture
def downloads(monkeypatch):
    def folder(self, *wanted, real=Pretrained.folder):
        if self.name != "nobody/nothing":
            return real(self, *wanted)
        asked.append(self.name)
        raise UserError("The hub cannot be reached.")

    asked = []
    monkeypatch.setattr(Pretrained, "folder", folder)
    return asked


def test_auto_combines_speech_and_text_without_test_labels_and_best_yaml_repeats_it(
    tmp_path, demo, portfolio, downloads
):
    rows = [row | {"split": "test" if row["speaker"][-1] == "4" else "train"} for row in demo[::2]]
    emotune("auto", *manifest(tmp_path / "a.csv", rows), *portfolio, f"output_dir={tmp_path / 'a'}")
    tried = [(row["family"], row["candidate"]) for row in read_rows(tmp_path / "a/trials.csv")]
    assert tried == [("mfcc", "linear"), ("bigram", "linear"), ("tiny", "layer_1"), ("tiny", "layer_2")]
    assert len(downloads) == 1 and "Leaderboard" in (tmp_path / "a/report.html").read_text()
    model, expected = package.load(tmp_path / "a"), read_rows(tmp_path / "a/predictions.csv")
    assert model.reads_audio and model.reads_text
    found = model.predict(tmp_path / "a/predictions.csv", workers=1).filter(like="p_")
    np.testing.assert_allclose(found, probabilities(expected), atol=2e-2)
    metrics = json.loads((tmp_path / "a/metrics.json").read_text())
    assert metrics["search"]["gain"] == pytest.approx(metrics["test"]["uar"] - metrics["search"]["default_test_uar"])

    emotune("train", "-cd", tmp_path / "a", "-cn", "best", f"output_dir={tmp_path / 'again'}")
    assert json.loads((tmp_path / "again/metrics.json").read_text())["test"]["uar"] == metrics["test"]["uar"]

    tested = [row for row in rows if row["split"] == "test"]
    for row, label in zip(tested, np.random.default_rng(0).permutation([r["label"] for r in tested]), strict=True):
        row["label"] = label
    emotune("auto", *manifest(tmp_path / "b.csv", rows), *portfolio, f"output_dir={tmp_path / 'b'}")
    assert (tmp_path / "b/model/model.json").read_text() == (tmp_path / "a/model/model.json").read_text()


def test_ctrl_c_keeps_the_best_so_far_and_the_search_continues_with_one_pass(
    tmp_path, demo, portfolio, downloads, monkeypatch
):
    def interrupt(*_):
        raise KeyboardInterrupt

    def counted(features, audio, inputs, real=extraction.compute):
        computed.add(getattr(features, "layers", None))
        return real(features, audio, inputs)

    rows = [row | {"text": ""} for row in demo[1::5]]
    arguments = *manifest(tmp_path / "m.csv", rows), *portfolio, "split.folds=2", f"output_dir={tmp_path / 'run'}"
    with monkeypatch.context() as patch:
        patch.setattr(auto, "measured_seconds", interrupt)
        emotune("auto", *arguments)
    assert "Mfcc38" in (tmp_path / "run/model/model.json").read_text()
    before, computed = read_rows(tmp_path / "run/trials.csv"), set()
    monkeypatch.setattr(extraction, "compute", counted)
    monkeypatch.setattr(auto, "LONG_PASS", -1)  # so the best so far is also saved before the encoder's pass
    emotune("auto", "-cd", tmp_path / "run", "-cn", "config", f"output_dir={tmp_path / 'run'}")
    after = read_rows(tmp_path / "run/trials.csv")
    assert len(after) == 9 and all(row in after for row in before) and computed == {(1, 2)}


def test_what_auto_chooses_cannot_be_given():
    assert "use train or sweep" in refusal("auto", "model=svm")
