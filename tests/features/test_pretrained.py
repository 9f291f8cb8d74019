import json
import os
import shutil
import string
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers as hf
from helpers import RATE, tone
from msgspec import structs

from emotune.audio.reader import read
from emotune.errors import UserError
from emotune.features.transformers_encoders import ALIKE_WHEN_CUT, TextEncoder, Wav2Vec2
from emotune.features.whisper import Whisper
from emotune.pretrained import Pretrained
from emotune.text.whisper import WhisperTranscriber

SIZE = {"hidden_size": 32, "num_hidden_layers": 4, "num_attention_heads": 2, "intermediate_size": 48}
WAVE = SIZE | {"conv_dim": [8] * 7, "num_conv_pos_embeddings": 16}
STABLE = WAVE | {"do_stable_layer_norm": True, "feat_extract_norm": "layer"}
TEXT = SIZE | {"vocab_size": 60, "max_position_embeddings": 66, "pad_token_id": 0}
FAMILIES = [
    *((name, options) for name in ("wav2vec2", "wavlm", "hubert") for options in (WAVE, STABLE)),
    ("wav2vec2-bert", SIZE),
    *((name, TEXT) for name in ("bert", "roberta", "xlm-roberta")),
    ("distilbert", TEXT | {"hidden_dim": 48}),
    ("deberta-v2", TEXT | {"relative_attention": True, "pos_att_type": ["p2c", "c2p"]}),
    ("modernbert", TEXT | {"local_attention": 4}),
]


def encoder(kind, name, layers=(1, 2), **options):
    return kind(weights=Pretrained(str(name), None, "float32"), layers=layers, pooling="mean", **options).pinned()


@pytest.mark.parametrize(("family", "options"), FAMILIES)
def test_a_shortened_encoder_has_the_whole_one_s_states_also_once_saved(tmp_path, tiny_encoders, family, options):
    torch.manual_seed(0)
    stock = hf.AutoModel.from_config(hf.AutoConfig.for_model(family, **options)).eval()
    for name, parameter in stock.named_parameters():  # or the biases would be 0, and the layers nearly idle
        if parameter.dim() < 3:
            parameter.data += 0.05 * torch.randn_like(parameter) * (1 + 3 * ("embeddings" in name))
    stock.save_pretrained(tmp_path, max_shard_size="40KB")
    if "vocab_size" in options:
        kind, inputs = TextEncoder, ["so glad to see it", "no"]
        preprocessor = hf.AutoTokenizer.from_pretrained(tiny_encoders / "text")
        prepared = {"input_ids": preprocessor(inputs[1], return_tensors="pt").input_ids}
    else:
        kind, inputs = Wav2Vec2, [tone(90, 0.01), tone(200, 2.5) * np.hanning(40_000).astype(np.float32)]
        preprocessor = hf.SeamlessM4TFeatureExtractor() if options is SIZE else hf.Wav2Vec2FeatureExtractor()
        prepared = preprocessor(inputs[1], sampling_rate=RATE, return_tensors="pt")
    preprocessor.save_pretrained(tmp_path)
    with torch.no_grad():
        expected = torch.cat(stock(**prepared, output_hidden_states=True).hidden_states[1:]).mean(1)
    cut, whole = encoder(kind, tmp_path), encoder(kind, tmp_path, (1, 4))
    cut.save_weights(tmp_path / "saved")
    for features in (cut, whole, cut.with_weights(tmp_path / "saved")):
        short, found = features.compute(inputs, RATE)
        np.testing.assert_allclose(found[0], expected[: features.layers[1]].flatten(), atol=2e-5)
        assert np.isfinite(short).all()
    assert whole.columns_of(cut) is None or family in ALIKE_WHEN_CUT

    rounded = structs.replace(cut, weights=Pretrained(str(tmp_path), None, "int8"))
    if family not in ("wav2vec2", "hubert", "bert", "roberta", "xlm-roberta"):
        with pytest.raises(UserError, match="cannot run in int8"):
            rounded.loaded()
        return
    rounded.save_weights(tmp_path / "int8")
    saved, exact = rounded.with_weights(tmp_path / "int8"), expected[:2].flatten().numpy()
    np.testing.assert_array_equal(saved.compute(inputs[1:], RATE)[0], rounded.compute(inputs, RATE)[1])
    for features in (saved, saved.in_float32()):
        assert len(structs.replace(features, layers=(0, 2)).compute(inputs, RATE)[0][0]) == 3 * 32
        assert 0 < np.linalg.norm(features.compute(inputs, RATE)[1][0] - exact) < 0.03 * np.linalg.norm(exact)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Serves `tmp_path/remote`, while that exists, into an empty cache. Gives the snapshot's folder."""
    repository, commit = tmp_path / "cache/models--lab--model", "a" * 40
    snapshot = repository / "snapshots" / commit
    snapshot.mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)

    def download(name, revision, allow_patterns):
        names = [file.name for file in (tmp_path / "remote").iterdir()]
        for file in huggingface_hub.utils.filter_repo_objects(names, allow_patterns=allow_patterns):
            shutil.copy(tmp_path / "remote" / file, snapshot)
        return snapshot

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    return snapshot


@pytest.mark.parametrize(
    ("kind", "part", "inputs", "message"),
    [(TextEncoder, "text", ["ab", "cd"], "tokenizer"), (Wav2Vec2, "speech", [tone(200)], "preprocessor_config")],
)
def test_weights_without_their_preprocessor_are_completed_or_refused(
    tmp_path, tiny_encoders, hub, kind, part, inputs, message
):
    for name in ("config.json", "model.safetensors"):
        shutil.copy(tiny_encoders / part / name, hub)
    for name in (hub, "lab/model"):
        with pytest.raises(UserError, match=message):
            encoder(kind, name).compute(inputs, RATE)
    shutil.copytree(tiny_encoders / part, tmp_path / "remote")
    found, expected = (encoder(kind, name).compute(inputs, RATE) for name in ("lab/model", tiny_encoders / part))
    np.testing.assert_array_equal(found, expected)


def test_one_copy_of_sharded_weights_is_fetched_and_a_missing_shard_is_noticed(tmp_path, hub):
    size = {"d_model": 48, "encoder_layers": 2, "decoder_layers": 1, "encoder_ffn_dim": 64, "decoder_ffn_dim": 64}
    model = hf.WhisperModel(hf.WhisperConfig(vocab_size=9, pad_token_id=0, **size))
    model.save_pretrained(tmp_path / "whole")
    model.save_pretrained(tmp_path / "remote", max_shard_size="60KB")
    (tmp_path / "remote/model.fp32-00001-of-00002.safetensors").write_text("a second copy")
    weights = Pretrained("lab/model")
    assert not weights.is_on_disk() and not any(hub.iterdir())
    found, expected = (
        encoder(Whisper, name, padding="none", halve_after=None).compute([tone()], RATE)
        for name in ("lab/model", tmp_path / "whole")
    )
    np.testing.assert_array_equal(found, expected)
    assert weights.is_on_disk() and not any(hub.glob("*fp32*"))
    min(hub.glob("model-*")).unlink()
    assert not weights.is_on_disk()
    with pytest.raises(UserError, match="some of its safetensors weights"):
        Pretrained(str(hub)).folder()
    assert weights.folder() == hub and weights.is_on_disk()


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_weights_that_do_not_fill_the_model_are_refused(tmp_path, tiny_encoders, precision):
    config = shutil.copytree(tiny_encoders / "text", tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"num_hidden_layers": 4}))
    with pytest.raises(UserError, match="lacks weights"):
        TextEncoder(weights=Pretrained(str(config.parent), None, precision), layers=(1, 4), pooling="mean").loaded()


def test_loading_is_quiet_and_leaves_the_process_as_it_was(tmp_path, tiny_encoders, capfd):
    def state():
        bars = hf.logging.is_progress_bar_enabled(), huggingface_hub.utils.are_progress_bars_disabled()
        return hf.logging.get_verbosity(), bars, dict(os.environ), torch.get_num_threads()

    before, features = state(), encoder(TextEncoder, shutil.copytree(tiny_encoders / "text", tmp_path / "model"))
    features.compute([string.ascii_lowercase], RATE)
    features.save_weights(tmp_path / "saved")
    assert state() == before and capfd.readouterr().err == ""
    hf.AutoModel.from_pretrained(tmp_path / "saved")
    assert "Loading weights" in capfd.readouterr().err


def test_a_whisper_without_generation_settings_transcribes_as_one_with_them(tmp_path, whisper_tiny, demo):
    for file in whisper_tiny.iterdir():
        if file.name not in ("generation_config.json", "config.json", "preprocessor_config.json"):
            (tmp_path / file.name).symlink_to(file)
    config = json.loads((whisper_tiny / "config.json").read_text())
    unset = dict.fromkeys(["suppress_tokens", "begin_suppress_tokens", "forced_decoder_ids"])
    (tmp_path / "config.json").write_text(json.dumps(config | unset))
    clip = read(Path(demo[73]["path"]), RATE)
    bare, whole = (
        WhisperTranscriber(Pretrained(str(folder), None, "float32"), "english").transcribe([clip])[0].text
        for folder in (tmp_path, whisper_tiny)
    )
    assert bare == whole and len(whole.split()) > 2
