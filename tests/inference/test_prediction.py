import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import parselmouth
import pytest
from helpers import (
    RATE,
    ROOT,
    emotune,
    encode,
    manifest,
    probabilities,
    read_rows,
    refusal,
    script,
    tone,
    train,
    write_rows,
    write_wav,
)
from parselmouth.praat import call

import emotune as package
from emotune.audio.reader import read
from emotune.cache import fingerprint
from emotune.features.extraction import compute

WORDS = "scenario=words", "model.autoencoder.epochs=1", "model.autoencoder.code_units=32"
MODELS = {
    "default": [],
    "frames": ["features=frames", "trainer.max_epochs=1"],
    "linear": ["model=linear", "features=frames", "audio.window_seconds=1.0"],
    "svm": ["model=svm"],
    "bigram": ["scenario=2"],
    "bigram linear": ["scenario=2", "model=linear"],
    "bigram svm": ["scenario=2", "model=svm"],
    "fusion": ["model=fusion"],
    "wav2vec2": [
        "features=wav2vec2",
        "features.weights.name={encoders}/speech",
        "features.layers=[1,2]",
        "features.weights.precision=float32",
    ],
    "text_encoder": [
        "features=text_encoder",
        "features.weights.name={encoders}/text",
        "features.layers=[2,3]",
        "features.weights.precision=float32",
    ],
    "joined": [
        "features=joined",
        "features.first.weights.name={whisper}",
        "features.first.layers=[1,1]",
        "model=linear",
    ],
    **{name: [*WORDS, f"model=autoencoder_{name}"] for name in ("ann1", "ann2", "attention")},
    "autoencoder svm": [*WORDS, "model=autoencoder_svm"],
}


@pytest.mark.parametrize("name", MODELS)
def test_a_moved_model_reproduces_its_evaluation_alone_in_a_batch_and_as_onnx(
    request, tmp_path, tiny_encoders, demo, name
):
    encoders = shutil.copytree(tiny_encoders, tmp_path / "encoders")
    whisper = request.getfixturevalue("whisper_tiny") if name == "joined" else None
    data = [] if "scenario=words" in MODELS[name] else manifest(tmp_path / "m.csv", demo[::3])
    train(tmp_path / "run", *data, *(argument.format(encoders=encoders, whisper=whisper) for argument in MODELS[name]))
    moved = shutil.move(tmp_path / "run/model", tmp_path / "elsewhere")
    shutil.rmtree(encoders)
    expected, tolerance = read_rows(tmp_path / "run/predictions.csv"), 1e-2 if name == "joined" else 1e-4
    for number, rows in enumerate((expected, expected[:1])):
        emotune(
            "predict",
            f"model={moved}",
            f"input={write_rows(tmp_path / 'in.csv', rows)}",
            f"output={tmp_path / f'{number}.csv'}",
            "workers=1",
        )
        np.testing.assert_allclose(
            probabilities(read_rows(tmp_path / f"{number}.csv")), probabilities(rows), atol=tolerance
        )

    emotune("export", f"model={moved}", f"output={tmp_path / 'model.onnx'}")
    session, saved, row, inputs = (
        onnxruntime.InferenceSession(tmp_path / "model.onnx"),
        package.load(moved).saved,
        expected[0],
        [],
    )
    for branch in saved.classifier.branches:
        span = [float(row[key]) for key in ("start", "end") if key in row]
        given = (
            row["text"]
            if branch.features.source == "text"
            else saved.audio.trimmed(read(Path(row["path"]), RATE, *span))
        )
        windows = compute(branch.features, saved.audio, [given])[0]
        inputs += [windows[0][None], np.array([len(windows[0])])]
    (theirs,) = session.run(None, {port.name: array for port, array in zip(session.get_inputs(), inputs, strict=True)})
    assert len(windows) > 1 or np.allclose(theirs[0], probabilities([row])[0, : theirs.shape[1]], atol=tolerance)

    if name in ("wav2vec2", "text_encoder", "attention"):  # each export is checked against predict
        whole = f"model={moved}", f"output={tmp_path / 'whole.onnx'}"
        if name == "text_encoder":
            (tmp_path / "tokenizer.json").write_text("another model's")
            assert "tokenizer.json exists" in refusal("export", *whole, "input=text")
            assert not (tmp_path / "whole.onnx").exists()
        emotune("export", *whole, f"input={'text' if name == 'text_encoder' else 'audio'}", "overwrite=true")


def test_every_input_gets_a_row_and_an_unreadable_one_fails_the_command(tmp_path, trained, demo):
    shutil.copy(demo[0]["path"], tmp_path / "a.wav")
    write_wav(tmp_path / "b.wav", np.zeros(RATE))
    write_wav(tmp_path / "c.wav", tone(seconds=0.02))
    (tmp_path / "d.wav").write_text("not sound")
    result = script("predict.py", f"model={trained}", f"input={tmp_path}", f"output={tmp_path / 'out.csv'}")
    assert result.returncode == 1 and "d.wav" in result.stderr and "Traceback" not in result.stderr
    rows = read_rows(tmp_path / "out.csv")
    assert [(row["status"], bool(row["predicted"])) for row in rows] == [
        ("ok", True),
        ("no_speech", False),
        ("too_short", False),
        ("unreadable", False),
    ]
    assert "overwrite=true" in refusal(
        "predict", f"model={trained}", f"input={tmp_path}", f"output={tmp_path / 'out.csv'}"
    )


def test_arrays_match_files_and_other_sound_gets_no_label(trained, demo):
    result = package.load(trained).predict(
        [demo[0]["path"], (read(Path(demo[0]["path"]), RATE), RATE), (tone(500, 2), RATE)]
    )
    assert result.p_anger[0] == pytest.approx(result.p_anger[1], abs=1e-6) and result.unfamiliar[0] == ""
    assert list(result.status) == ["ok", "ok", "no_speech"] and result.predicted.isna()[2]


def test_each_channel_of_a_call_is_labelled_apart(tmp_path, trained, demo):
    clips, model = [read(Path(demo[number]["path"]), RATE) for number in (0, 16)], package.load(trained)
    call_ = np.zeros((8 * RATE, 3))
    call_[RATE:, 0][: len(clips[0])], call_[2 * RATE :, 1][: len(clips[1])] = clips
    apart = model.predict((call_, RATE), channels="separate")
    assert list(apart.channel) == [1, 2, 3] and list(apart.status) == ["ok", "ok", "no_speech"]
    alone = model.predict([(channel, RATE) for channel in call_.T[:2]])
    np.testing.assert_allclose(apart.filter(like="p_")[:2], alone.filter(like="p_"), atol=1e-6)

    where = f"input={write_wav(tmp_path / 'call.wav', call_[:, :2])}", f"output={tmp_path / 'out.csv'}"
    emotune("predict", f"model={trained}", *where, "channels=separate", "segment=true")
    rows, grid = read_rows(tmp_path / "out.csv"), parselmouth.read(str(tmp_path / "out.TextGrid"))
    assert [(row["channel"], round(float(row["start"]))) for row in rows] == [("1", 1), ("2", 2)]
    tiers = [call(grid, "Get tier name", number + 1) for number in range(call(grid, "Get number of tiers"))]
    assert {"predicted_1", "predicted_2"} <= {*tiers} and grid.xmax == 8


def test_a_clip_in_any_format_keeps_its_answer(tmp_path, trained, demo):
    samples = read(Path(demo[0]["path"]), RATE)
    write_wav(tmp_path / "0.wav", samples)
    write_wav(tmp_path / "1 one side.WAV", np.stack([0 * samples, samples], 1))
    encode(tmp_path / "2.wav", samples, "aiff", "pcm_s24be")
    encode(tmp_path / "3 é [a=b], c.flac", samples, "flac", "flac", 96_000)
    encode(tmp_path / "4.mp4", samples, "mp4", "aac", 44_100, video=True)
    encode(tmp_path / "5.opus", samples, "ogg", "libopus", 48_000)
    emotune("predict", f"model={trained}", f"input={tmp_path}", f"output={tmp_path / 'out.csv'}")
    found = probabilities(read_rows(tmp_path / "out.csv"))
    assert len(found) == 6 and np.abs(found[:3] - found[0]).max() < 1e-4
    assert len({*found[:, :4].argmax(1)}) == 1 and np.abs(found - found[0]).max() < 0.15  # two codecs are lossy


def test_a_long_recording_gives_a_timeline(tmp_path, trained, demo):
    audio = package.load(trained).saved.audio
    rows = [row for pair in zip(demo[:8], demo[16:24], strict=True) for row in pair]
    clips, pause = [audio.trimmed(read(Path(row["path"]), RATE)) for row in rows], np.zeros(RATE, np.float32)
    joined = np.concatenate([part for clip in clips for part in (pause, clip)])
    write_wav(tmp_path / "long.wav", joined + np.random.default_rng(0).normal(0, 3e-4, len(joined)))
    emotune("predict", f"model={trained}", f"input={tmp_path / 'long.wav'}", f"output={tmp_path / 'out.csv'}")
    found, ends = read_rows(tmp_path / "out.csv"), np.cumsum([1 + len(clip) / RATE for clip in clips])
    np.testing.assert_allclose([float(row["end"]) for row in found], ends, atol=0.5)
    np.testing.assert_allclose([float(row["start"]) for row in found], [1, *ends[:-1] + 1], atol=0.5)
    alone = package.load(trained).predict([row["path"] for row in rows], workers=1).predicted
    assert np.mean(alone == [row["predicted"] for row in found]) > 0.7 and len(set(alone)) > 1
    assert (
        call(parselmouth.read(str(tmp_path / "out.TextGrid")), "Get label of interval", 1, 2) == found[0]["predicted"]
    )
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


def test_per_speaker_normalisation_holds_at_prediction(tmp_path):
    assert train(tmp_path, "per_speaker=true", "model=linear")["protocol"]["per_speaker_normalisation"]
    expected, model = read_rows(tmp_path / "predictions.csv"), package.load(tmp_path)
    np.testing.assert_allclose(
        model.predict(tmp_path / "predictions.csv").filter(like="p_"), probabilities(expected), atol=1e-4
    )
    with pytest.raises(package.UserError, match="clips of each speaker"):
        model.predict(expected[0]["path"])


def test_an_autoencoder_is_reused_across_heads_and_gives_its_codes(tmp_path, demo):
    codes = []
    for head in ("ann1", "svm"):
        train(
            tmp_path / head,
            *WORDS,
            f"model=autoencoder_{head}",
            "seed=7",
            f"cache_dir={tmp_path / 'cache'}",
            "data=demo",
            f"data.path={Path(demo[0]['path']).parent}",
        )
        codes.append(package.load(tmp_path / head).predict(demo[0]["path"], codes=True).filter(like="code_"))
    assert codes[0].shape == (1, 32) and np.allclose(*codes, atol=1e-5)
    assert len(list(tmp_path.glob("cache/autoencoders/??/*"))) == 1
    assert all(
        words in (tmp_path / "ann1/report.html").read_text() for words in ("t-SNE", "hidden layer 1", "squared error")
    )


def edit(folder, change, resign):
    description = json.loads((folder / "model.json").read_text())
    change(description)
    if resign:
        del description["checksum"]
        description["checksum"] = fingerprint(description)
    (folder / "model.json").write_text(json.dumps(description))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: edit(folder, lambda d: d.update(format_version=99), False), "Upgrade emotune"),
        (lambda folder: edit(folder, lambda d: d["task"]["classes"].reverse(), False), "model.json is damaged"),
        (lambda folder: (folder / "model.json").write_text("{"), "model.json is damaged"),
        (
            lambda folder: (folder / "weights.safetensors").write_bytes(
                (folder / "weights.safetensors").read_bytes()[:-1] + b"!"
            ),
            "weights.safetensors is damaged",
        ),
        (lambda folder: edit(folder, lambda d: d["audio"].update(_target_="planted.Code"), True), "EMOTUNE_PLUGINS"),
        (
            lambda folder: edit(folder, lambda d: d["audio"].update(_target_="os.getcwd"), True),
            "is not a AudioSettings",
        ),
    ],
)
def test_a_damaged_newer_or_foreign_model_is_refused(tmp_path, trained, damage, cause):
    damage(folder := shutil.copytree(trained / "model", tmp_path / "model"))
    with pytest.raises(package.UserError, match=cause):
        package.load(folder)


def test_prediction_imports_neither_lightning_nor_hydra(trained, demo):
    code = f"import emotune, sys; emotune.load({str(trained)!r}).predict({demo[0]['path']!r}); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True, cwd=ROOT).split())
    assert "torch" in loaded and not loaded & {"hydra", "pytorch_lightning", "wandb", "numba", "sklearn"}
