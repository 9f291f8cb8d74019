import json
import re
import subprocess
import sys
from pathlib import Path

from helpers import emotune, manifest, read_rows, train

from emotune.report.tracking import WandbTracker


def test_the_page_is_offline_and_opens_with_the_result(trained):
    page, test = (trained / "report.html").read_text(), json.loads((trained / "metrics.json").read_text())["test"]
    assert f"recognises {100 * test['uar']:.1f}%" in page and not re.search(r'(src|href)="(?!#)|<script', page)
    assert all(
        title in page
        for title in (
            "Confusion matrix",
            "By speaker",
            "By sex",
            "Learning curves",
            "Calibration",
            "families matter",
            "mistakes",
        )
    )


def test_users_text_stays_text(tmp_path, demo):
    names = {"anger": "<script>", "sad": "=1+1", "fear": r"$\x$"}
    rows = [
        row
        | {
            "label": names.get(row["label"], row["label"]),
            "text": f"=2+2 <img src=x> {row['text']}",
            "speaker": "@" + row["speaker"],
        }
        for row in demo
    ]
    train(tmp_path / "run", *manifest(tmp_path / "m.csv", rows), "scenario=emotion", "features=bigram", "model=linear")
    page = (tmp_path / "run/report.html").read_text()
    assert "&lt;script&gt;" in page and "&lt;img" in page and "<script" not in page and "<img" not in page
    cells = [cell for row in read_rows(tmp_path / "run/predictions.csv") for cell in row.values()]
    assert "'=1+1" in cells and not any(cell.startswith(("=", "@", "+")) for cell in cells)


def test_compare_pairs_runs_only_on_the_same_items(tmp_path, trained, capsys):
    other = train(tmp_path / "same", "model=linear")["test"]["uar"]
    train(tmp_path / "different", "model=linear", "scenario=emotion")
    emotune("compare", trained, trained, tmp_path / "same", tmp_path / "different")
    output, first = capsys.readouterr().out, json.loads((trained / "metrics.json").read_text())["test"]["uar"]
    assert "+0.0 (+0.0 to +0.0" in output and f"{100 * (other - first):+.1f} (" in output and "not paired" in output


def test_wandb_gets_config_curves_and_matrix_but_no_names_or_words(tmp_path, demo, capsys):
    metrics = train(tmp_path / "run", *manifest(tmp_path / "private.csv", demo), "model=fusion", "logger=wandb")
    assert capsys.readouterr().err.count("wandb sync") == 1
    (record,) = tmp_path.glob("run/wandb/offline-run-*/*.wandb")
    summary = subprocess.check_output(
        [Path(sys.executable).with_name("wandb"), "leet", "inspect", "--summary", "--json", record], text=True
    )
    assert all(
        word in summary for word in ("test.uar", str(metrics["test"]["items"]), "validation_loss", "confusion_matrix")
    )
    sent = record.read_bytes() + b"".join(
        path.read_bytes() for path in record.parent.glob("files/**/*") if path.is_file()
    )
    assert b"lstm_units" in sent and not any(word in sent for word in (b".wav", b"private.csv", b"furious"))


def test_a_failing_tracker_costs_no_result(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(WandbTracker, "send", lambda *_: 1 / 0)
    assert train(tmp_path, "model=linear", "logger=wandb")["test"]["uar"] > 0.5
    assert "tracker failed" in capsys.readouterr().err


def test_the_csv_logger_writes_the_curves(tmp_path):
    train(tmp_path, "logger=csv")
    assert [float(row["epoch"]) for row in read_rows(tmp_path / "curves.csv")] == [1, 2, 3, 4]
    first, *_, last = (float(row["train_score"]) for row in read_rows(tmp_path / "curves.csv"))
    assert 0.1 < first < last <= 1


def test_an_svm_s_page_draws_training_and_validation_accuracy_against_c(tmp_path):
    train(tmp_path, "model=svm")
    drawings = (tmp_path / "report.html").read_text().split("<svg")
    assert any(all(words in own for words in ("less regularisation", ">train<", ">validation<")) for own in drawings)
