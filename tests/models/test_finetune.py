"""The frozen states and the trained layers together are the pretrained encoder."""

import numpy as np
import pytest
import torch
import transformers as hf
from helpers import RATE, experiment, tone

from emotune.errors import UserError
from emotune.features.examples import Examples
from emotune.features.feature_set import Layout
from emotune.models import finetune
from emotune.models.preprocessors import Scaler
from emotune.tasks.classification import Classification
from emotune.training.finetuning import FinetuneModule
from emotune.training.setup import Runtime, TrainingFold, TrainingSetup

CLIPS = [tone(120, 0.4), tone(200, 1.5) * np.hanning(24_000).astype(np.float32), tone(310, 0.1)]
TEXTS = ["a cab", "so very many words " * 9, "hm"]  # the second is read in three parts
SIZE = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 48}
SPEECH = SIZE | {"conv_dim": [8] * 7, "num_conv_pos_embeddings": 16}
TEXT = SIZE | {"vocab_size": 60, "max_position_embeddings": 66}
CONFIGS = {
    "wav2vec2": lambda: hf.Wav2Vec2Config(**SPEECH),
    "hubert": lambda: hf.HubertConfig(**SPEECH, do_stable_layer_norm=True, feat_extract_norm="layer"),
    "wavlm": lambda: hf.WavLMConfig(**SPEECH, num_buckets=16, max_bucket_distance=40),
    "bert": lambda: hf.BertConfig(**TEXT, hidden_act="gelu_new"),
    "roberta": lambda: hf.RobertaConfig(**TEXT, pad_token_id=0),
    "electra": lambda: hf.ElectraConfig(**TEXT, embedding_size=16),
    "distilbert": lambda: hf.DistilBertConfig(**TEXT, hidden_dim=48),
}


def started(features, folder, inputs, *overrides):
    """The untrained module, the frozen states of `inputs`, and the frozen feature set of the same settings."""
    chosen = f"features={features}", f"features.weights.name='{folder}'", "features.weights.precision=float32"
    (branch,) = experiment("model=finetune", *chosen, *overrides).branches
    states, items = branch.inputs.features.pinned(), np.arange(len(inputs))
    examples = Examples.pack(states.layout(), states.compute(inputs, RATE), items)
    setup = TrainingSetup(examples, items % 2, Classification(("a", "b")), branch.training, Runtime())
    module = FinetuneModule(branch.model, setup, [TrainingFold(items, items[:0], 0)])
    return module.eval(), examples.padded(items), branch.model.encoder.pinned()


@pytest.mark.parametrize(
    ("family", "layers", "pooling"),
    [
        ("wav2vec2", "[1,2]", "mean_std"),
        ("hubert", "[2,3]", "start_middle_end"),
        ("wavlm", "[2,3]", "mean_std"),
        ("bert", "[1,3]", "mean"),
        ("roberta", "[2,3]", "mean_std"),
        ("electra", "[3,3]", "mean"),
        ("distilbert", "[2,2]", "mean"),
    ],
)
@torch.no_grad()
def test_before_training_it_gives_transformers_own_states(tmp_path, tiny_encoders, family, layers, pooling):
    torch.manual_seed(0)
    stock = hf.AutoModel.from_config(CONFIGS[family]())
    for parameter in stock.parameters():  # large enough for attention, biases and norms to matter
        parameter.add_(0.2 * torch.randn_like(parameter))
    stock.save_pretrained(tmp_path)
    is_speech = hasattr(stock.config, "conv_dim")
    reader = hf.Wav2Vec2FeatureExtractor() if is_speech else hf.AutoTokenizer.from_pretrained(tiny_encoders / "text")
    reader.save_pretrained(tmp_path)
    features, inputs = ("wav2vec2", CLIPS) if is_speech else ("text_encoder", TEXTS)
    settings = f"features.layers={layers}", f"features.pooling={pooling}"
    module, batch, frozen = started(features, tmp_path, inputs, *settings)
    expected = np.concatenate(frozen.compute(inputs, RATE))
    np.testing.assert_allclose(module.body.pooled(*batch), expected, atol=5e-3)


@pytest.mark.parametrize(
    ("padding", "halve_after"), [("none", "null"), ("none", 1), ("summary", "null"), ("summary", 1)]
)
@torch.no_grad()
def test_before_training_it_gives_the_frozen_whisper_s_features(whisper_tiny, monkeypatch, padding, halve_after):
    monkeypatch.setattr("emotune.features.whisper.MARGIN_FRAMES", 0)  # which only the frozen layers compute
    settings = "features.layers=[3,3]", f"features.padding={padding}", f"features.halve_after={halve_after}"
    module, batch, frozen = started("whisper", whisper_tiny, CLIPS, *settings)
    np.testing.assert_allclose(module.body.pooled(*batch), np.concatenate(frozen.compute(CLIPS, RATE)), atol=5e-3)


@pytest.mark.parametrize("first", [1, 3])
@pytest.mark.parametrize(
    ("features", "folder", "inputs"), [("wav2vec2", "speech", CLIPS), ("text_encoder", "text", TEXTS)]
)
def test_the_frozen_states_in_int8_are_those_of_the_same_layer(tiny_encoders, features, folder, inputs, first):
    def states(precision):
        chosen = f"features.weights.name='{tiny_encoders / folder}'", f"features.weights.precision={precision}"
        (branch,) = experiment(
            "model=finetune", f"features={features}", *chosen, f"features.layers=[{first},3]"
        ).branches
        return np.concatenate(branch.inputs.features.pinned().compute(inputs, RATE))

    np.testing.assert_allclose(states("int8"), states("float32"), atol=0.2)


def test_frame_dropout_keeps_a_share_of_each_sequence_in_order_and_never_padding():
    torch.manual_seed(0)
    frames, lengths = torch.arange(40.0).expand(3, 40)[..., None], torch.tensor([40, 9, 1])
    thinned, kept = finetune._thinned(frames, lengths, 0.5)
    assert kept.tolist() == [20, 5, 1] and thinned[0, -1] > 20
    for own, count, length in zip(thinned[..., 0], kept, lengths, strict=True):
        assert own[0] == 0 and (own[:count].diff() > 0).all() and own[count - 1] < length


def test_activations_that_are_computed_again_give_the_same_gradients(tiny_encoders, monkeypatch):
    def gradients():
        module, batch, _ = started("text_encoder", tiny_encoders / "text", TEXTS, "features.layers=[2,3]")
        module.train().begin_epoch(0)
        kept = []
        with torch.autograd.graph.saved_tensors_hooks(lambda own: kept.append(own.numel()) or own, lambda own: own):
            module.body(*batch).square().sum().backward()
        return [parameter.grad for parameter in module.parameters()], sum(kept)

    usual, usual_size = gradients()
    monkeypatch.setattr(finetune, "KEPT_ACTIVATION_BYTES", 0)
    again, size = gradients()
    torch.testing.assert_close(again, usual)
    assert size < usual_size / 4


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ("features=acoustic204", "needs an encoder"),
        ("features.pooling=sequence", "pools the layers itself"),
        ("model.trained_layers=9", "no more can be trained"),
        ("features=text_encoder features.weights.name={text} features.layers=[2,4]", "has 3 layers"),
        ("features=text_encoder features.weights.name={other} features.layers=[1,2]", "is a mpnet model"),
        ("+callbacks.x._target_=pytorch_lightning.callbacks.LearningRateFinder", "one for each layer"),
        ("+lightning_module._target_=emotune.training.module.NetworkModule", "FinetuneModule"),
    ],
)
def test_what_cannot_be_fine_tuned_is_refused_before_any_work(tmp_path, tiny_encoders, overrides, words):
    hf.MPNetConfig(**TEXT).save_pretrained(tmp_path)
    (tmp_path / "model.safetensors").touch()
    with pytest.raises(UserError, match=words):
        experiment("model=finetune", *overrides.format(text=tiny_encoders / "text", other=tmp_path).split())


def test_a_column_that_varies_only_by_rounding_is_not_scaled_up():
    values = np.array([[[1, 1]], [[1 + 1e-7, 1.001]]], np.float32)
    scaler = Scaler(2)
    scaler.fit(Examples.pack(Layout("vector", {"both": 2}), list(values), [0, 1]), np.arange(2))
    assert scaler(torch.from_numpy(values)).flatten().tolist() == pytest.approx([0, -1, 0, 1], abs=1e-3)
