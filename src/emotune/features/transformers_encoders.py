"""Encoders run through transformers: the wav2vec2 family for speech, and the BERT family for text."""

import json
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from emotune.audio.reader import from_array
from emotune.features.encoder import PACKED_FRAMES, Encoder, packs
from emotune.features.feature_set import Source
from emotune.pretrained import Pretrained
from emotune.transformers_loading import load_config, load_feature_extractor, load_model, load_tokenizer, quietly

# Other families may end in a norm, which then follows whichever layer is the last one loaded.
ALIKE_WHEN_CUT = {
    *("wav2vec2", "wav2vec2-bert", "wavlm", "hubert"),
    *("bert", "roberta", "xlm-roberta", "distilbert", "deberta-v2"),
}
IN_INT8 = {"text": ("bert", "roberta", "xlm-roberta"), "audio": ("wav2vec2", "hubert")}
# The int8 forms lack the variants that other values of these keys ask for.
USUAL = {
    **dict.fromkeys(("hidden_act", "feat_extract_activation"), "gelu"),
    **dict.fromkeys(("is_decoder", "add_adapter", "conv_pos_batch_norm"), False),
    **{"position_embedding_type": "absolute", "adapter_attn_dim": None},
}


class TransformersEncoder(Encoder, frozen=True):
    def offers_int8(self) -> bool:
        config = self.config
        if config.get("model_type") not in IN_INT8[self.source] or "layer_norm_eps" not in config:
            return False
        widths = [config["hidden_size"], config["intermediate_size"], *config.get("conv_dim", ())]
        widths.append(config.get("num_conv_pos_embeddings", 0))
        return all(config.get(key, usual) == usual for key, usual in USUAL.items()) and not any(w % 4 for w in widths)

    def loaded(self) -> tuple[Any, Any]:
        """The model, and its tokenizer or feature extractor."""
        return _load(self.weights, self.layers[1], self.source, self._is_int8)

    @property
    def _is_int8(self) -> bool:
        return self.weights.precision == "int8" and self.offers_int8()

    def save_weights(self, folder: Path) -> None:
        with quietly():
            for part in self.loaded():
                part.save_pretrained(folder)

    def has_states_of(self, narrower: Self) -> bool:
        return narrower.layers[1] == self.layers[1] or self.config["model_type"] in ALIKE_WHEN_CUT

    def _int8_states(self, inputs: Iterable[Tensor]) -> list[Tensor]:
        model = self.loaded()[0]
        return [own for pack in packs(map(model.embedded, inputs)) for own in model.states(pack, self.layers[0])]

    def _states(self, **inputs: Tensor) -> Tensor:
        """(batch, layers used, frames, width)"""
        model = self.loaded()[0]
        for name, values in inputs.items():
            inputs[name] = values.to(model.device, model.dtype if values.is_floating_point() else None)
        with quietly():
            states = model(**inputs, output_hidden_states=True).hidden_states
        return torch.stack(states[self.layers[0] :], 1).float()


class Wav2Vec2(TransformersEncoder, frozen=True):
    batch_size: ClassVar[int] = 8

    def hidden_states(self, inputs: Sequence[np.ndarray], rate: int) -> list[Tensor]:
        prepared = (self._prepared(window, rate) for window in inputs)
        if self._is_int8:
            return self._int8_states(own["input_values"][0] for own in prepared)
        # One at a time: the first layer normalises over time, so padding would change a clip.
        # w2v-bert stacks its spectra in pairs, and masks the last pair if that is half padding.
        return [
            self._states(**own)[0, :, : int(own["attention_mask"].sum()) if "attention_mask" in own else None]
            for own in prepared
        ]

    def _prepared(self, window: np.ndarray, rate: int) -> Any:
        extractor = self.loaded()[1]
        samples = from_array(window, rate, extractor.sampling_rate)
        samples = np.pad(samples, (0, max(0, extractor.sampling_rate // 20 - len(samples))))
        return extractor(samples, sampling_rate=extractor.sampling_rate, return_tensors="pt")


class TextEncoder(TransformersEncoder, frozen=True):
    source: ClassVar[Source] = "text"
    batch_size: ClassVar[int] = 64

    def hidden_states(self, inputs: Sequence[str], rate: int) -> list[Tensor]:
        """A text longer than the encoder takes is read in parts, which are joined again."""
        tokenizer = self.loaded()[1]
        longest = min(tokenizer.model_max_length, self.config["max_position_embeddings"] - 2)
        encoded = tokenizer(list(inputs), truncation=True, max_length=longest, return_overflowing_tokens=True)
        parts, texts = encoded["input_ids"], np.array(encoded["overflow_to_sample_mapping"])
        states = self._int8_states(map(torch.tensor, parts)) if self._is_int8 else self._padded_states(parts)
        return [torch.cat([states[part] for part in np.flatnonzero(texts == text)], 1) for text in range(len(inputs))]

    def _padded_states(self, parts: Sequence[list[int]]) -> list[Tensor]:
        tokenizer = self.loaded()[1]
        order, states = sorted(range(len(parts)), key=lambda part: -len(parts[part])), dict[int, Tensor]()
        while order:
            count = max(1, PACKED_FRAMES // len(parts[order[0]]))
            batch, order = order[:count], order[count:]
            with quietly():
                padded = tokenizer.pad(
                    {"input_ids": [parts[part] for part in batch]}, padding_side="right", return_tensors="pt"
                )
            states |= {
                part: own[:, : len(parts[part])] for part, own in zip(batch, self._states(**padded), strict=True)
            }
        return [states[part] for part in range(len(parts))]


@cache
def _load(weights: Pretrained, depth: int, source: Source, is_int8: bool) -> tuple[Any, Any]:
    preprocessor = load_tokenizer(weights) if source == "text" else load_feature_extractor(weights)
    return _int8_model(weights, depth, source) if is_int8 else _stock_model(weights, depth), preprocessor


def _int8_model(weights: Pretrained, depth: int, source: Source) -> Any:
    from emotune.int8 import bert, wav2vec2  # they import numba

    config = json.loads((weights.folder() / "config.json").read_bytes()) | {"num_hidden_layers": depth}
    return (bert.Bert if source == "text" else wav2vec2.Wav2Vec2).load(weights, config)


def _stock_model(weights: Pretrained, depth: int) -> Any:
    config = load_config(weights)
    if depth < config.num_hidden_layers and getattr(config, "layer_types", None):
        config.layer_types = config.layer_types[:depth]
        config.tie_last_hidden_states = False  # the final norm was learnt for the true last layer
    config.num_hidden_layers = depth
    return load_model(weights, "AutoModel", config=config)
