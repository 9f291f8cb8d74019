"""What an earlier release stored must open in this one. Never regenerate a sample; add one for each new version.

A sample is a zip, in base64, of tiny runs on the demo. Each run has its probabilities for `probes` in expected.json.
"""

import base64
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import RATE, emotune, read_rows, tone, write_rows

import emotune as package

SAMPLES = sorted(Path(__file__).parent.glob("version*.txt"))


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


@pytest.fixture(params=SAMPLES, ids=lambda path: path.stem)
def stored(request, tmp_path):
    zipfile.ZipFile(io.BytesIO(base64.b64decode(request.param.read_text()))).extractall(tmp_path)
    return tmp_path


def test_stored_models_give_the_answers_they_gave(stored):
    expected = json.loads((stored / "expected.json").read_text())
    assert len(expected) >= 5
    for name, probabilities in expected.items():
        model = package.load(stored / name)
        result = (
            model.predict(probes()) if model.reads_audio else model.predict(texts=["It made me furious!", "so calm"])
        )
        np.testing.assert_allclose(result.filter(like="p_"), probabilities, atol=2e-3, err_msg=name)


def test_a_stored_study_continues(stored):
    study, before = stored / "study", read_rows(stored / "study/trials.csv")
    table = study_table(stored / "table.csv")
    emotune("sweep", "-cd", study, "-cn", "config", f"data.path={table}", "search.trials=3", f"output_dir={study}")
    after = read_rows(study / "trials.csv")
    assert after[:2] == before and [row["state"] for row in after] == ["complete"] * 3
