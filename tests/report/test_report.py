import json
import re
from pathlib import Path
from urllib.parse import unquote

from helpers import manifest, read_rows, train

from emotune.report import publishing


def test_the_page_is_offline_and_opens_with_the_result(trained):
    page, test = (trained / "report.html").read_text(), json.loads((trained / "metrics.json").read_text())["test"]
    assert f"recognises {100 * test['uar']:.1f}%" in page and not re.search(r'(src|href)="(\w+:|//)|<script', page)
    assert all(
        title in page
        for title in (
            "Confusion matrix",
            "By speaker",
            "By sex",
            "Methods",
            "emotune train",
            "Learning curves",
            "Calibration",
            "families matter",
            "mistakes",
        )
    )


def test_mistakes_link_to_their_recordings(trained):
    links = re.findall(r'<audio controls preload="none" src="([^"#]+)', (trained / "report.html").read_text())
    wrong = {Path(row["path"]) for row in read_rows(trained / "predictions.csv") if row["label"] != row["predicted"]}
    assert links and {(trained / unquote(link)).resolve() for link in links} <= {path.resolve() for path in wrong}


def test_stress_is_shown_only_where_it_is_meant(tmp_path, demo, capsys):
    data = *manifest(tmp_path / "m.csv", [row | {"stress": ""} for row in demo[::2]]), "model=linear"
    for scenario, is_shown in (("emotion", False), ("1", True)):
        train(tmp_path / scenario, *data, f"scenario={scenario}")
        assert ("stress (proxy)" in (tmp_path / scenario / "report.html").read_text()) is is_shown
        assert ("stress (proxy)" in capsys.readouterr().out) is is_shown
        assert "p_stress" in read_rows(tmp_path / scenario / "predictions.csv")[0]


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
    train(
        tmp_path / "run",
        *manifest(tmp_path / "m.csv", rows),
        "scenario=emotion",
        "features=bigram",
        "model=linear",
        "report_figures=true",
    )
    assert (tmp_path / "run/figures/confusion.pdf").read_bytes().startswith(b"%PDF")
    assert (tmp_path / "run/figures/curve_score.png").read_bytes().startswith(b"\x89PNG")
    assert r"\$\textbackslash{}x\$ & 16 &" in (tmp_path / "run/tables/classes.tex").read_text()
    assert "'=1+1" in [row["class"] for row in read_rows(tmp_path / "run/tables/classes.csv")]
    page = (tmp_path / "run/report.html").read_text()
    assert "&lt;script&gt;" in page and "&lt;img" in page and "<script" not in page and "<img" not in page
    cells = [cell for row in read_rows(tmp_path / "run/predictions.csv") for cell in row.values()]
    assert "'=1+1" in cells and not any(cell.startswith(("=", "@", "+")) for cell in cells)


def test_an_error_in_the_report_costs_no_other_result(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(publishing, "write_report", lambda *_: 1 / 0)
    assert train(tmp_path, "model=linear")["test"]["uar"] > 0.5
    assert (tmp_path / "model/model.json").exists() and "report could not be drawn" in capsys.readouterr().err


def test_an_svm_s_page_draws_training_and_validation_accuracy_against_c(tmp_path):
    train(tmp_path, "model=svm")
    drawings = (tmp_path / "report.html").read_text().split("<svg")
    assert any(all(words in own for words in ("less regularisation", ">train<", ">validation<")) for own in drawings)


def test_the_methods_paragraph_states_the_conditions(tmp_path):
    train(tmp_path, "model=linear", "split=auto", "split.train_where={sex:male}", "split.test_where={sex:female}")
    page = (tmp_path / "report.html").read_text()
    assert "Training used only the items whose sex is male. Testing used only the items whose sex is female." in page
