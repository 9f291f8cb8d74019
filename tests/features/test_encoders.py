import numpy as np
import pytest
import scipy.linalg
import torch
import transformers as hf
from helpers import RATE, compose, tone

from emotune import int8
from emotune.audio.reader import read
from emotune.errors import UserError
from emotune.features.feature_set import FeatureSet
from emotune.int8 import dense
from emotune.settings import build

CLIPS = [tone(120, 0.4), tone(200, 1.3) * np.hanning(20_800).astype(np.float32), tone(310, 0.03)]


def encoder(kind, folder, *overrides):
    usual = f"features.weights.name='{folder}'", "features.layers=[1,2]", "features.weights.precision=float32"
    return build(FeatureSet, compose(f"features={kind}", *usual, *overrides)["features"], "features").pinned()


def test_whisper_matches_the_stock_encoder_cut_to_the_clip(whisper_tiny):
    stock = hf.WhisperModel.from_pretrained(whisper_tiny).encoder
    spectrum = hf.WhisperFeatureExtractor.from_pretrained(whisper_tiny)(
        CLIPS[1], sampling_rate=RATE, padding=False, return_tensors="pt"
    ).input_features
    stock.config.max_source_positions = count = spectrum.shape[2] // 2
    stock.embed_positions = torch.nn.Embedding.from_pretrained(stock.embed_positions.weight[:count])
    with torch.no_grad():
        expected = torch.cat(stock(spectrum, output_hidden_states=True).hidden_states[1:3])
        expected = torch.nn.functional.layer_norm(expected, expected.shape[2:])
        features = encoder("whisper", whisper_tiny, "features.padding=none")
        torch.testing.assert_close(features.hidden_states([CLIPS[1]], RATE)[0], expected, atol=2e-3, rtol=1e-3)
    assert not any(name.startswith("layers.2") for name in features.loaded().tensors)


def test_the_padding_summary_comes_close_to_30_s_of_real_padding(whisper_tiny, demo_folder):
    clip = read(min(demo_folder.rglob("*.wav")), RATE)
    spectrum = hf.WhisperFeatureExtractor.from_pretrained(whisper_tiny)(clip, sampling_rate=RATE, return_tensors="pt")
    with torch.no_grad():
        padded = hf.WhisperModel.from_pretrained(whisper_tiny).encoder(**spectrum, output_hidden_states=True)
        errors = {}
        for padding in ("summary", "none"):
            features = encoder("whisper", whisper_tiny, "features.layers=[1,3]", f"features.padding={padding}")
            states = features.hidden_states([clip], RATE)[0]
            expected = torch.nn.functional.layer_norm(
                torch.cat(padded.hidden_states[1:4])[:, : states.shape[1]], states.shape[2:]
            )
            errors[padding] = (states - expected).square().mean((1, 2))
    assert errors["summary"][0] < errors["none"][0] / 5 and (errors["summary"] < errors["none"]).all()


@pytest.mark.parametrize(("halve_after", "at_full_rate"), [(1, 1), (3, 2)])
def test_halving_matches_the_stock_layers_on_averaged_pairs(whisper_tiny, halve_after, at_full_rate):
    stock = hf.WhisperModel.from_pretrained(whisper_tiny).encoder
    spectrum = hf.WhisperFeatureExtractor.from_pretrained(whisper_tiny)(
        CLIPS[0], sampling_rate=RATE, padding=False, return_tensors="pt"
    ).input_features
    with torch.no_grad():
        states = stock.conv2(torch.nn.functional.gelu(stock.conv1(spectrum)))
        states = torch.nn.functional.gelu(states).transpose(1, 2) + stock.embed_positions.weight[:20]
        for number, layer in enumerate(stock.layers[:3]):
            states = layer((states[:, ::2] + states[:, 1::2]) / 2 if number == at_full_rate else states, None)
        settings = "features.padding=none", "features.layers=[3,3]", f"features.halve_after={halve_after}"
        found = encoder("whisper", whisper_tiny, *settings).hidden_states(CLIPS, RATE)[0]
    torch.testing.assert_close(found, torch.nn.functional.layer_norm(states, states.shape[2:]), atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("pooling", ["mean_std", "sequence"])
@pytest.mark.parametrize("kind", ["whisper", "wav2vec2", "text_encoder"])
def test_a_result_does_not_depend_on_its_batch(request, tiny_encoders, kind, pooling):
    folder = (
        request.getfixturevalue("whisper_tiny")
        if kind == "whisper"
        else tiny_encoders / ("text" if "text" in kind else "speech")
    )
    features = encoder(kind, folder, f"features.pooling={pooling}")
    inputs = ["so", "", "a far longer line " * 9] if features.source == "text" else CLIPS
    for together, one in zip(features.compute(inputs, RATE), inputs, strict=True):
        assert together.shape[1] == features.layout().width
        np.testing.assert_allclose(together, features.compute([one], RATE)[0], atol=1e-3, rtol=2e-3)


def test_text_past_the_encoder_s_limit_is_read_too(tiny_encoders):
    first, second = encoder("text_encoder", tiny_encoders / "text").compute(
        ["a " * 70 + end for end in ("x", "z")], RATE
    )
    assert np.abs(first - second).max() > 1e-4


def test_pinning_records_revision_and_precision(whisper_tiny):
    weights = encoder("whisper", "openai/whisper-tiny", "features.weights.precision=auto").weights
    assert len(weights.revision) == 40 and weights.precision != "auto"
    with pytest.raises(UserError, match="has 4 layers"):
        encoder("whisper", whisper_tiny, "features.layers=[3,8]").layout()


def test_int8_rows_are_a_hadamard_rotation_that_keeps_products_despite_an_outlying_channel():
    torch.manual_seed(0)
    inputs, weight, bias = torch.randn(9, 256), torch.randn(32, 256), torch.randn(32)
    inputs[:, 7], weight[:, 7], inputs[3] = 60, 0, 0
    integers, scales = rounded = int8.quantised(inputs)
    # Saved models hold weights in this order.
    turned = (torch.tensor(scipy.linalg.hadamard(64)).float() @ inputs.view(9, 64, 4)).mT.flatten(1) / 8
    assert ((integers * scales[:, None] - turned).abs() <= 0.501 * scales[:, None]).all()
    expected = inputs @ weight.T + bias
    assert (dense.Dense(int8.quantised_weight(weight), bias)(rounded) - expected).norm() < 0.05 * expected.norm()
    assert (int8.restored(rounded) - inputs).norm() < 0.02 * inputs.norm()


def test_int8_whisper_is_near_float32_and_alike_in_any_batch_on_any_processor(tmp_path, whisper_tiny, monkeypatch):
    exact, features = (encoder("whisper", whisper_tiny, f"features.weights.precision={p}") for p in ("float32", "int8"))
    together, expected = np.vstack(features.compute(CLIPS, RATE)), np.vstack(exact.compute(CLIPS, RATE))
    assert 0 < np.linalg.norm(together - expected) < 0.03 * np.linalg.norm(expected)
    features.save_weights(tmp_path / "saved")
    monkeypatch.setattr(dense, "has_vnni", lambda: False)
    saved = features.with_weights(tmp_path / "saved")
    np.testing.assert_array_equal(np.vstack([saved.compute([clip], RATE)[0] for clip in CLIPS]), together)
    assert np.linalg.norm(np.vstack(saved.in_float32().compute(CLIPS, RATE)) - expected) < 0.03 * np.linalg.norm(
        expected
    )


@pytest.mark.parametrize(
    ("wide", "narrow", "is_served"),
    [
        ("layers=[1,4]", "layers=[2,3] pooling=mean", True),
        ("layers=[2,4] halve_after=1", "layers=[3,3] halve_after=1", True),
        ("layers=[2,4] halve_after=2", "layers=[3,4] halve_after=2", False),  # they halve after different layers
        ("layers=[1,3]", "layers=[2,4]", False),
        ("pooling=mean", "pooling=mean_std", False),
        ("pooling=sequence", "pooling=sequence layers=[1,1]", False),
        ("padding=none", "padding=summary", False),
        ("weights.precision=float32", "weights.precision=int8", False),
    ],
)
def test_a_wide_pass_serves_just_the_narrower_sets_that_it_holds(whisper_tiny, wide, narrow, is_served):
    wide, narrow = (encoder("whisper", whisper_tiny, *(f"features.{o}" for o in own.split())) for own in (wide, narrow))
    columns = wide.columns_of(narrow)
    assert (columns is not None) == is_served
    if is_served:
        np.testing.assert_array_equal(wide.compute(CLIPS, RATE)[1][:, columns], narrow.compute(CLIPS, RATE)[1])
        assert [wide.names()[column] for column in columns] == narrow.names()
