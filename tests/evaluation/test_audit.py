import json
from pathlib import Path

import numpy as np
from helpers import RATE, emotune, manifest, read_rows, train, write_wav

import emotune as package
from emotune.audio.reader import from_array, read

QUICK = "model=linear", "workers=1"


def kinds(findings):
    return {finding["kind"]: finding for finding in findings}


def test_swapped_labels_and_planted_copies_are_found(tmp_path, demo):
    swapped = demo[::20]
    for row in swapped:
        row["label"] = "anger" if row["label"] == "sad" else "sad"
    quieter = write_wav(tmp_path / "quieter.wav", read(Path(demo[1]["path"]), RATE) / 2)
    rows = [*demo, demo[1] | {"path": quieter, "speaker": "Male4"}, demo[2] | {"label": "happy"}]
    emotune("check", *manifest(tmp_path / "m.csv", rows), *QUICK, f"output_dir={tmp_path / 'out'}")
    findings = json.loads((tmp_path / "out/check.json").read_text())["findings"]
    copies = {"speakers" in f["message"]: set(f["items"]) for f in findings if f["kind"] == "duplicate"}
    assert copies == {True: {demo[1]["path"], str(quieter)}, False: {demo[2]["path"]}}
    top = {row["path"] for row in read_rows(tmp_path / "out/suspects.csv")[: len(swapped)]}
    assert len(top & {row["path"] for row in swapped}) >= 0.6 * len(swapped)
    assert (tmp_path / "out/check.html").read_text().count("<svg") == 6


def test_a_loudness_shortcut_clipping_and_mixed_rates_are_found_by_every_run(tmp_path, demo):
    rows = [row | {"label": "ab"[n % 2]} for n, row in enumerate(demo[::4])]
    for number, row in enumerate(rows):
        samples, rate = read(Path(row["path"]), RATE), 22_050 if number < 3 else RATE
        samples = from_array(samples / samples.std() * (0.6 if row["label"] == "a" else 0.03), RATE, rate)
        row["path"] = write_wav(tmp_path / f"{number}.wav", samples, rate)
    metrics = train(tmp_path / "run", *manifest(tmp_path / "m.csv", rows), "model=linear")
    assert kinds(metrics["findings"]).keys() == {"shortcut", "clipping", "mixed_rates"}
    assert metrics["test"]["shortcut"]["uar"] > 0.95


def test_speaker_tied_labels_and_imbalance_are_found_in_data_that_training_would_refuse(tmp_path):
    import pandas as pd

    speakers = np.repeat(np.arange(7), [30] * 6 + [4])
    frame = pd.DataFrame({"speaker": speakers, "label": np.array([*"ababab", "rare"])[speakers]})
    frame["text"] = [f"{label} said {'abcdefg'[n % 7] * (1 + n // 7)}" for n, label in enumerate(frame.label)]
    found = kinds(package.check(frame, *QUICK, output_dir=tmp_path).findings)
    assert {"speaker_label", "imbalance", "split"} <= found.keys() and found["imbalance"]["items"] == ["rare"]


def test_clean_emodb_raises_no_alarm(tmp_path, corpora):
    done = package.check(corpora / "emodb", *QUICK, output_dir=tmp_path)
    assert done.findings == [] and 0 < len(done.suspects) < 535 / 3


def test_a_label_that_one_item_has_hides_no_other_item_from_the_check(tmp_path):
    import pandas as pd

    labels = [*"ab" * 60, "c", "d", "e", "f", "g"]
    frame = pd.DataFrame({"label": labels, "speaker": np.arange(125) % 5})
    frame["text"] = [f"{label} said {'uvwxyz'[n % 6] * (2 + n // 6)}" for n, label in enumerate(labels)]
    frame.loc[:4, "label"] = [*"babab"]
    assert set(frame.text[:5]) <= set(package.check(frame, *QUICK, output_dir=tmp_path).suspects.text)
