"""The graph against prediction's own code, of which its trimming and its spectra are a second form."""

import json
import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import torch
from helpers import RATE, ROOT, emotune, refusal, tone, write_wav
from msgspec import structs

import emotune as package
from emotune.audio.backgrounds import crowd
from emotune.audio.errors import AudioError
from emotune.audio.preparation import AudioSettings
from emotune.audio.reader import from_array, read
from emotune.features.acoustic204 import Acoustic204
from emotune.features.joined import Joined
from emotune.features.mfcc38 import Mfcc38
from emotune.features.transformers_encoders import TextEncoder
from emotune.features.whisper import Whisper
from emotune.inference.classifier import Branch, Classifier
from emotune.inference.exportable import obstacle_in
from emotune.inference.graph import preparation, whole
from emotune.inference.graph.builder import Builder
from emotune.inference.graph.features import window_features
from emotune.inference.saved_model import SavedModel
from emotune.models.kernel_ridge import KernelRidge
from emotune.pretrained import Pretrained
from emotune.tasks.calibration import RatingCalibration
from emotune.tasks.ratings import Range, Ratings

AUDIO = AudioSettings(RATE, 1.0, 0.1, "trim", 40.0, 0.0, True, 15.0)


def as_session(function, example):
    builder = Builder()
    for number, result in enumerate(builder.call(function, builder.input("x", torch.from_numpy(example), ["n"]))):
        builder.output(str(number), result, [None] * result.example.dim())
    session = onnxruntime.InferenceSession(builder.model.SerializeToString())
    return lambda samples: session.run(None, {"x": samples})


def sounds(demo):
    """They take every branch of the trimming."""
    random, clips = np.random.default_rng(0), [read(Path(row["path"]), RATE) for row in demo[::67]]
    for clip in clips:
        apart = np.pad(clip, RATE)
        yield clip
        yield apart + random.normal(0, 0.1 * clip.std(), len(apart))
        yield apart + 0.13 * clip.std() * crowd(len(apart), RATE, random)
        yield from_array(clip, round(2.3 * RATE), RATE)  # as high as a scream
        yield clip[RATE // 4 :][: RATE // 4] + 0.1
    yield np.concatenate([random.normal(0, 0.3, 200), np.zeros(RATE), clips[0], np.zeros(RATE), clips[1][:RATE]])
    yield from_array(from_array(clips[0], RATE, 8000), 8000, RATE)
    yield from (1e-3 * clips[0], 1e-5 * clips[0], tone(220, 1), tone(220, 0.2), random.normal(0, 1e-3, RATE))
    yield from (np.zeros(0), clips[0][:50], np.zeros(RATE), np.pad(clips[0][4000:4400], RATE))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"rate": 44_100, "detector": "check", "trim_db": 25.0, "trim_margin": 0.05, "normalize": False},
        {"detector": "none", "trim_db": None, "mask_db": None},
    ],
    ids=["default", "version 1 at 44.1 kHz", "untrimmed"],
)
def test_the_graph_prepares_a_clip_as_prediction_does(demo, changes):
    audio = structs.replace(AUDIO, **changes)
    inputs = [from_array(sound, RATE, audio.rate) for sound in sounds(demo)]
    run, counts = as_session(partial(preparation.prepared, audio, audio.rate), inputs[0]), set()
    for number, samples in enumerate(inputs):
        try:
            expected = audio.windows(audio.trimmed(samples))
        except AudioError:
            expected = []
        clip, count = map(torch.from_numpy, run(samples))
        assert count == len(expected), number
        counts.add(int(count))
        for place, own in enumerate(expected):
            np.testing.assert_allclose(preparation.window(clip, torch.tensor(place), count), own, atol=1e-5)
    assert {0, 1, 2} <= counts and run(np.full(RATE, np.nan, np.float32))[1] == 0


@pytest.mark.parametrize(
    ("settings", "rate", "precision", "error"),
    [
        (None, 44_100, "auto", 1e-3),
        ({"pooling": "sequence", "padding": "summary", "halve_after": 1}, RATE, "auto", 2e-3),
        ({"pooling": "start_middle_end", "padding": "none", "halve_after": None}, 8000, "auto", 1e-3),
        ({"pooling": "mean_std", "padding": "summary", "halve_after": None}, RATE, "int8", 0.05),
    ],
)
def test_the_graph_s_features_are_prediction_s_at_any_length(request, demo, settings, rate, precision, error):
    weights = settings and Pretrained(str(request.getfixturevalue("whisper_tiny")), None, "float32")
    features = Whisper(weights=weights, layers=(2, 2), frames_per_step=3, **settings) if settings else Mfcc38()
    clip = read(Path(demo[0]["path"]), rate)
    run = as_session(window_features(features, rate, precision), clip[:rate])
    for window in (clip, clip[rate // 4 :][: rate // 3 + 1], clip[rate // 2 :][:100]):
        (ours,), (theirs,) = features.compute([window], rate), run(window)
        assert theirs.shape == ours.shape
        assert np.linalg.norm(theirs - ours) <= error * np.linalg.norm(ours.astype(np.float32))


def kernel_branch(features, audio, inputs, seed):
    """With two outputs of random weights, around these inputs' features."""
    values = torch.from_numpy(np.concatenate(features.compute(inputs, audio.rate))).float()
    layout, generator = features.layout(), torch.Generator().manual_seed(seed)
    width = layout.width * (2 if layout.kind == "sequence" else 1)
    state = {
        "preprocessor.mean": values.mean(0)[None, None, None],
        "preprocessor.scale": 1 / (values.std(0)[None, None, None] + 0.01),
        "body.support": torch.randn(8, width, generator=generator) / width**0.5,
        "body.weight": 3 * torch.randn(8, 2, generator=generator),
        "body.bias": torch.zeros(2),
    }
    return Branch(audio, features, False, layout, KernelRidge(1.0, 0.5), 2, [state])


def test_an_ensemble_of_speech_and_text_exports_its_ratings(tmp_path, tiny_encoders, demo):
    from tokenizers import Tokenizer

    clips, texts = [read(Path(row["path"]), RATE) for row in demo[:90:30]], [row["text"] for row in demo[:90:30]]
    words = TextEncoder(weights=Pretrained(str(tiny_encoders / "text"), None, "float32"), layers=(1, 2), pooling="mean")
    telephone = structs.replace(AUDIO, rate=8000, detector="none", window_seconds=5.0)
    parts = [(Mfcc38(), AUDIO, clips), (words, AUDIO, texts), (Mfcc38(), AUDIO, clips), (Mfcc38(), telephone, clips)]
    task = Ratings(("arousal", "valence"), (3.0, 3.0), (1.0, 1.0), (Range(0.5, 1.0, 5.0), Range(9.0, 0.0, 6.0)))
    calibration = RatingCalibration(((0.1, 0.4), (0.3, 0.2), (0.5, 0.1), (0.2, 0.3)), (3.0, 3.0), (1, 0), (5, 6))
    branches = [kernel_branch(*part, seed) for seed, part in enumerate(parts)]
    SavedModel(Classifier(task, branches, calibration), AUDIO, None, None).save(run := tmp_path / "run")

    emotune("export", f"model={run}", "input=audio", f"output={tmp_path / 'a.onnx'}")
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    tokenizer = Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    for clip, text in zip(clips, [texts[0], texts[1] * 9, None], strict=True):
        frame = pd.DataFrame({"audio": [(clip, RATE)], "text": [text]})
        row, ids = package.load(run).predict(frame).iloc[0], tokenizer.encode(text).ids if text else []
        expected = [[row[f"{part}_{name}"] for name in task.names] for part in ("predicted", "low", "high")]
        found = session.run(["ratings", "low", "high"], {"samples": clip, "input_ids": np.array(ids, np.int64)})
        np.testing.assert_allclose(found, expected, atol=1e-3)

    emotune("export", f"model={run}")
    names = [port.name for port in onnxruntime.InferenceSession(run / "model.onnx").get_inputs()]
    assert names[::2] == ["audio1_features", "text_features", "audio2_features"]


def test_the_manual_s_script_labels_with_a_version_1_model_and_without_torch(tmp_path, monkeypatch):
    shutil.unpack_archive(ROOT / "tests/formats/version1.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    emotune("export", "model=whisper", "input=audio", "output=model.onnx", "check=clips.csv")
    onnx.checker.check_model("model.onnx")  # which refuses operators outside the standard
    script = re.search(r"```python\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.DOTALL)[1]
    script += "print(*probabilities, 'torch' in __import__('sys').modules)"
    write_wav(Path("clip.wav"), read(Path("clips/0.wav"), RATE))
    label, *numbers, has_torch = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    model = package.load("whisper")
    stored = json.loads(Path("expected.json").read_text())["whisper"][0][: len(model.classes)]
    np.testing.assert_allclose(np.array(numbers, float), stored, atol=5e-3)
    assert (label, has_torch) == (model.classes[np.argmax(stored)], "False")

    other = "input=audio", "output=other.onnx"
    assert re.search("Praat.*input=features", refusal("export", "model=acoustic", *other))
    assert "features=text_encoder" in refusal("export", "model=bigram", *other)
    assert "precision" in refusal("export", "model=words", *other, "precision=int8")
    monkeypatch.setattr(
        whole, "calibrated", lambda _, logits: [(logits[0] + torch.arange(logits[0].shape[0])).softmax(0)]
    )
    assert "nothing was written" in refusal("export", "model=words", *other) and not Path("other.onnx").exists()
    whisper = model.saved.classifier.branches[0].features
    assert not obstacle_in(Joined(whisper, whisper)) and "Praat" in obstacle_in(Joined(whisper, Acoustic204()))
