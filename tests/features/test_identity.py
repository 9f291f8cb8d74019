import importlib
import os
import shutil
import subprocess
import sys
import types
from pathlib import Path

import pytest

import emotune
from emotune.code_identity import code_identity
from emotune.features.acoustic204 import Acoustic204
from emotune.features.identity import feature_identity

NOTEBOOK = """
import functools
import numpy as np
from emotune.features.feature_set import FeatureSet

BANDS, TABLE, MEMO, model = {"low": [1, 2]}, np.arange(3), {}, None

@functools.cache
def gain(power=2):
    return 3 ** power

class Helper:
    @property
    def offset(self):
        return 4

def level(x):
    global model
    model = MEMO[len(x)] = object()
    if len(x):
        return [np.mean(x) * gain() + TABLE[band] + Helper().offset for band in BANDS["low"]]

class Mine(FeatureSet, frozen=True):
    def compute(self, inputs, rate):
        return [level(x) for x in inputs]
"""


def notebook(monkeypatch, code):
    monkeypatch.setitem(sys.modules, "__main__", module := types.ModuleType("__main__"))
    exec(code, vars(module))
    return module.Mine()


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("[1, 2]", "[1, 0]", True),
        ("arange(3)", "arange(4)", True),
        ("3 **", "5 **", True),
        ("power=2", "power=1", True),
        ("return 4", "return 4.0", True),
        ("np.mean", "np.std", True),
        ("[level(x) for", "[level(-x) for", True),
        ("    global model", '    """Level."""\n\n    global model  # why\n    pass', False),
        ("class Helper:", 'UNUSED = 1\nclass Helper:\n    """Helps."""', False),
    ],
)
def test_a_notebook_s_key_follows_what_its_class_uses(monkeypatch, old, new, matters):
    features = notebook(monkeypatch, NOTEBOOK)
    before = feature_identity(features)
    features.compute([[1.0]], 16_000)
    assert feature_identity(features) == before
    assert (feature_identity(notebook(monkeypatch, NOTEBOOK.replace(old, new))) != before) == matters


def test_the_key_follows_lazy_and_relative_imports_and_library_versions(tmp_path, monkeypatch):
    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        importlib.invalidate_caches()

    def key_with(version):
        write(f"{version}/dsp_kit.py", "")
        write(f"{version}/other_name-{version}.dist-info/RECORD", "dsp_kit.py,,\n")
        monkeypatch.syspath_prepend(tmp_path / version)
        return code_identity(lab.level)

    write("lab/__init__.py", "def level(x):\n    from .parts import scale\n    return scale.GAIN * x\n")
    write("lab/parts/scale.py", "from ..table import GAIN\n")
    write("lab/table.py", "import dsp_kit\nGAIN = 2\n")
    monkeypatch.syspath_prepend(tmp_path)
    lab = importlib.import_module("lab")
    before = key_with("1.0")
    write("lab/unused.py", "GAIN = 3\n")
    write("lab/table.py", '"""Gains."""\nimport dsp_kit\n\nGAIN = (2)  # two\n')
    assert lab.level(1) == 2 and key_with("1.0") == before
    del sys.modules["dsp_kit"]
    assert key_with("1.1") != before and key_with("1.0") == before
    write("lab/table.py", "import dsp_kit\nGAIN = 3\n")
    assert key_with("1.0") != before


KEYS = """
import sys, pathlib
from emotune import code_identity
from emotune.features.acoustic204 import Acoustic204
from emotune.features.identity import feature_identity
for name in ["errors", *sys.argv[1:]]:
    path = pathlib.Path(f"emotune/{name}.py")
    path.write_text(path.read_text() + "\\nEDITED = 1\\n")
    code_identity._as_imported.clear()
    print(feature_identity(Acoustic204())[1:])
"""


def test_edits_to_the_project_change_the_key_only_on_the_features_path(tmp_path):
    shutil.copytree(Path(emotune.__file__).parent, tmp_path / "emotune")
    unrelated = ["terminal", "corpora/demo", "report/run_page", "features/whisper"]
    related = ["features/voice", "features/extraction", "audio/reader", "audio/preparation", "audio/augmentation"]
    command, environment = [sys.executable, "-c", KEYS, *unrelated, *related], os.environ | {"PYTHONPATH": "."}
    keys = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).splitlines()
    assert keys[: len(unrelated) + 1] == [str(feature_identity(Acoustic204())[1:])] * (len(unrelated) + 1)
    assert len(set(keys)) == len(related) + 1
