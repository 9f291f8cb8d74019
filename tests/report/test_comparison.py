import json
import shutil

import pytest
import yaml
from helpers import emotune, read_rows, refusal, train, write_rows
from sklearn.metrics import balanced_accuracy_score

from emotune.report.comparison import compare


@pytest.fixture
def variant(trained):
    """A copy of the trained run, with its first predictions spoilt or its first items dropped."""

    def make(folder, wrong=0, dropped=0, date=None, settings=(), **protocol):
        folder.mkdir(parents=True)
        rows = read_rows(trained / "predictions.csv")[dropped:]
        rows = [row | {"predicted": "other"} if n < wrong else row for n, row in enumerate(rows)]
        write_rows(folder / "predictions.csv", rows)
        metrics = json.loads((trained / "metrics.json").read_text())
        hits = {
            label: [row["predicted"] == label for row in rows if row["label"] == label]
            for label in metrics["data"]["classes"]
        }
        metrics["test"]["uar"] = sum(sum(own) / len(own) for own in hits.values()) / len(hits)
        metrics["protocol"] |= protocol
        metrics["run"] = {"date": date} if date else {}
        (folder / "metrics.json").write_text(json.dumps(metrics))
        config = yaml.safe_load((trained / "config.yaml").read_text())
        (folder / "config.yaml").write_text(yaml.safe_dump(config | dict(settings)))
        return folder

    return make


def test_named_runs_keep_their_order_and_are_paired_with_the_first(tmp_path, trained, variant, capsys):
    train(tmp_path / "linear", "model=linear")
    emotune("compare", trained, trained, tmp_path / "linear", variant(tmp_path / "fewer", dropped=1))
    output = capsys.readouterr().out
    first, second = (
        balanced_accuracy_score(
            *zip(*((row["label"], row["predicted"]) for row in read_rows(run / "predictions.csv")), strict=True)
        )
        for run in (trained, tmp_path / "linear")
    )
    assert "+0.0 (+0.0 to +0.0" in output and f"{100 * (second - first):+.1f} (" in output and "not paired" in output
    assert "model=Linear" in output and "model=BiLSTMCNN" in output and "lstm_units" not in output


def test_runs_below_a_folder_are_grouped_and_ranked_with_their_dates_and_settings(tmp_path, variant):
    variant(tmp_path / "a", wrong=20, settings={"seed": 7, "workers": 9})
    variant(tmp_path / "b/deep/er", wrong=10, date="2026-03-04T05:06:07+01:00")
    variant(tmp_path / "c", dropped=2)
    variant(tmp_path / "leaky", speaker_independent=False, split="random")
    (same, other), notes = compare([tmp_path])
    rows = [dict(zip(same.rows[0], row, strict=True)) for row in same.rows[1:]]
    assert [row["run"] for row in rows] == [str(tmp_path / name) for name in ("b/deep/er", "a", "leaky")]
    assert [row[0] for row in other.rows[1:]] == [str(tmp_path / "c")]
    assert rows[0]["date"] == "2026-03-04 05:06" and rows[1]["date"] > "2026"
    assert rows[1]["what differs"].startswith("seed=7;") and "random" in rows[2]["what differs"]
    assert [row["speakers"] for row in rows] == ["unseen", "unseen", "shared"] and "not speaker-independent" in notes[0]


def test_unfinished_folders_are_named_and_abort_nothing(tmp_path, variant):
    good = variant(tmp_path / "good", speaker_independent=None)
    (good / "config.yaml").unlink()
    shutil.copytree(good, tmp_path / "torn")
    (tmp_path / "torn/metrics.json").write_text('{"test": ')
    (tmp_path / "running").mkdir()
    (tmp_path / "running/.lock").touch()
    for paths in ([tmp_path], [tmp_path / "running", good, tmp_path / "torn"]):
        (table,), notes = compare(paths)
        assert len(table.rows) == 2 and "speakers are unknown" in notes[0]
        assert len(notes) == 3 and "running is not a finished" in notes[1] and "torn is not a finished" in notes[2]
    assert "not a finished run" in refusal("compare", tmp_path / "running", tmp_path / "absent")
