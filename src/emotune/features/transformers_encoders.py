"""Encoders run through transformers: the wav2vec2 family for speech, and the BERT family for text."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from emotune.audio.reader import from_array
from emotune.features.encoder import Encoder
from emotune.features.feature_set import Source
from emotune.pretrained import Pretrained
from emotune.transformers_loading import load_config, load_feature_extractor, load_model, load_tokenizer, quietly

TOKENS_PER_BATCH = 1024
# Other families may end in a norm, which then follows whichever layer is the last one loaded.
ALIKE_WHEN_CUT = {
    *("wav2vec2", "wav2vec2-bert", "wavlm", "hubert"),
    *("bert", "roberta", "xlm-roberta", "distilbert", "deberta-v2"),
}


class TransformersEncoder(Encoder, frozen=True):
    def loaded(self) -> tuple[Any, Any]:
        """The model, and its tokenizer or feature extractor."""
        return _load(self.weights, self.layers[1], load_tokenizer if self.source == "text" else load_feature_extractor)

    def save_weights(self, folder: Path) -> None:
        with quietly():
            for part in self.loaded():
                part.save_pretrained(folder)

    def has_states_of(self, narrower: Self) -> bool:
        return narrower.layers[1] == self.layers[1] or self.config["model_type"] in ALIKE_WHEN_CUT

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
        extractor, states = self.loaded()[1], []
        for window in inputs:  # one at a time: the first layer normalises over time, so padding would change a clip
            samples = from_array(window, rate, extractor.sampling_rate)
            samples = np.pad(samples, (0, max(0, extractor.sampling_rate // 20 - len(samples))))
            prepared = extractor(samples, sampling_rate=extractor.sampling_rate, return_tensors="pt")
            own = self._states(**prepared)[0]
            # w2v-bert stacks its spectra in pairs, and masks the last pair if that is half padding.
            states.append(own[:, : int(prepared["attention_mask"].sum())] if "attention_mask" in prepared else own)
        return states


class TextEncoder(TransformersEncoder, frozen=True):
    source: ClassVar[Source] = "text"
    batch_size: ClassVar[int] = 64

    def hidden_states(self, inputs: Sequence[str], rate: int) -> list[Tensor]:
        """A text longer than the encoder takes is read in parts, which are joined again."""
        tokenizer = self.loaded()[1]
        longest = min(tokenizer.model_max_length, self.config["max_position_embeddings"] - 2)
        encoded = tokenizer(list(inputs), truncation=True, max_length=longest, return_overflowing_tokens=True)
        parts = encoded["input_ids"]
        order, states = sorted(range(len(parts)), key=lambda part: -len(parts[part])), dict[int, Tensor]()
        while order:
            count = max(1, TOKENS_PER_BATCH // len(parts[order[0]]))
            batch, order = order[:count], order[count:]
            with quietly():
                padded = tokenizer.pad(
                    {"input_ids": [parts[part] for part in batch]}, padding_side="right", return_tensors="pt"
                )
            states |= {
                part: own[:, : len(parts[part])] for part, own in zip(batch, self._states(**padded), strict=True)
            }
        texts = np.array(encoded["overflow_to_sample_mapping"])
        return [
            torch.cat([states[part] for part in np.flatnonzero(texts == text).tolist()], 1)
            for text in range(len(inputs))
        ]


@cache
def _load(weights: Pretrained, depth: int, load_preprocessor: Callable[[Pretrained], Any]) -> tuple[Any, Any]:
    preprocessor, config = load_preprocessor(weights), load_config(weights)
    if depth < config.num_hidden_layers and getattr(config, "layer_types", None):
        config.layer_types = config.layer_types[:depth]
        config.tie_last_hidden_states = False  # the final norm was learnt for the true last layer
    config.num_hidden_layers = depth
    return load_model(weights, "AutoModel", config=config), preprocessor
