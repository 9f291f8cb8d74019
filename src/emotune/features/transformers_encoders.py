"""Encoders run through transformers: the wav2vec2 family for speech, and the BERT family for text."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from emotune.audio.reader import from_array
from emotune.features.encoder import Encoder
from emotune.features.feature_set import Source
from emotune.pretrained import Pretrained, device

TOKENS_PER_BATCH = 1024


class TransformersEncoder(Encoder, frozen=True):
    preprocessor: ClassVar[str]

    def loaded(self) -> tuple[Any, Any]:
        return _load(self.weights, self.layers[1], self.preprocessor)

    def save_weights(self, folder: Path) -> None:
        for part in self.loaded():
            part.save_pretrained(folder)

    def _states(self, **inputs: Tensor) -> Tensor:
        """(batch, layers used, frames, width)"""
        model = self.loaded()[0]
        states = model(
            **{name: values.to(model.device) for name, values in inputs.items()}, output_hidden_states=True
        ).hidden_states
        return torch.stack(states[self.layers[0] :], 1).float()


class Wav2Vec2(TransformersEncoder, frozen=True):
    preprocessor: ClassVar[str] = "AutoFeatureExtractor"
    batch_size: ClassVar[int] = 8

    def hidden_states(self, inputs: Sequence[np.ndarray], rate: int) -> list[Tensor]:
        model, extractor = self.loaded()
        states = []
        for window in inputs:  # one at a time: the first layer normalises over time, so padding would change a clip
            samples = from_array(window, rate, extractor.sampling_rate)
            samples = np.pad(samples, (0, max(0, extractor.sampling_rate // 20 - len(samples))))
            values = extractor(samples, sampling_rate=extractor.sampling_rate, return_tensors="pt").input_values
            states.append(self._states(input_values=values.to(model.dtype))[0])
        return states


class TextEncoder(TransformersEncoder, frozen=True):
    source: ClassVar[Source] = "text"
    preprocessor: ClassVar[str] = "AutoTokenizer"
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
def _load(weights: Pretrained, depth: int, preprocessor: str) -> tuple[Any, Any]:
    config = weights.load("AutoConfig")
    config.num_hidden_layers = depth
    model = weights.load("AutoModel", config=config, dtype=weights.dtype, use_safetensors=True)
    return model.to(device()).eval(), weights.load(preprocessor)
