"""What the pretrained encoders share: a range of layers, pooled or as a sequence."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from msgspec import structs
from torch import Tensor

from emotune.errors import UserError
from emotune.features.feature_set import FeatureSet, Layout
from emotune.pretrained import Pretrained, device
from emotune.settings import Count

# Clips or texts are laid end to end for the dense layers, up to this many frames or tokens.
PACKED_FRAMES = 1024


class Encoder(FeatureSet, frozen=True, kw_only=True):
    weights: Pretrained
    layers: tuple[Count, Count]
    """The first and the last used, from 1. Later ones are never loaded."""
    pooling: Literal["mean", "mean_std", "start_middle_end", "sequence"]
    frames_per_step: Count = 1
    """Encoder frames averaged into each step of a sequence."""

    width_key: ClassVar[str] = "hidden_size"
    depth_key: ClassVar[str] = "num_hidden_layers"

    def hidden_states(self, inputs: Sequence[Any], rate: int) -> list[Tensor]:
        """For each input, (layers used, frames, width) in float32."""
        raise NotImplementedError

    def loaded(self) -> Any:
        raise NotImplementedError

    @cached_property
    def config(self) -> dict[str, Any]:
        config: dict[str, Any] = json.loads((self.weights.folder() / "config.json").read_bytes())
        depth = config.get(self.depth_key, config.get("n_layers"))
        if depth is None:
            raise UserError(
                f"{self.weights.name} is not a model that {type(self).__name__} can run. Check features.weights.name."
            )
        if not self.layers[0] <= self.layers[1] <= depth:
            raise UserError(
                f"{self.weights.name} has {depth} layers. Set features.layers=[first,last] within 1 to {depth}."
            )
        return config

    def layout(self) -> Layout:
        width = self.config.get(self.width_key) or self.config["dim"]
        if self.pooling == "sequence":
            return Layout("sequence", {"encoder": width})
        layers = range(self.layers[0], self.layers[1] + 1)
        return Layout("vector", {f"layer{layer}_{name}": width for layer in layers for name in self.pooling.split("_")})

    def columns_of(self, narrower: FeatureSet) -> np.ndarray | None:
        if type(narrower) is not type(self) or narrower.weights != self.weights or self.pooling == "sequence":
            return None
        spans, wanted = self.layout().spans(), narrower.layout().groups
        if not (wanted.keys() <= spans.keys() and self.has_states_of(narrower)):
            return None
        return np.concatenate([np.arange(spans[name].start, spans[name].stop) for name in wanted])

    def has_states_of(self, narrower: Self) -> bool:
        """Whether a layer that both use, of the same weights, has the same states in both."""
        return False

    @torch.inference_mode()
    def compute(self, inputs: Sequence[Any], rate: int) -> list[np.ndarray]:
        return [self._pooled(states).cpu().numpy() for states in self.hidden_states(inputs, rate)]

    def _pooled(self, states: Tensor) -> Tensor:
        if self.pooling == "sequence":
            steps = torch.nn.functional.avg_pool1d(states.mean(0).T, self.frames_per_step, ceil_mode=True)
            return steps.T.half()
        if self.pooling == "start_middle_end":  # the mean of each third, which keeps the order of a word's sounds
            return torch.nn.functional.adaptive_avg_pool1d(states.transpose(1, 2), 3).transpose(1, 2).reshape(1, -1)
        mean = states.mean(1, keepdim=True)
        if self.pooling == "mean":
            return mean.reshape(1, -1)
        deviation = (states - mean).square_().mean(1, keepdim=True).sqrt_()  # `std` takes 14 times as long
        return torch.cat([mean, deviation], 1).reshape(1, -1)

    def offers_int8(self) -> bool:
        return False

    def pinned(self) -> Self:
        return structs.replace(self, weights=self.weights.pinned(offers_int8=self.offers_int8()))

    def in_float32(self) -> Self:
        """For training or export. A saved model's int8 weights are turned back into the floats that they stand for."""
        return structs.replace(self, weights=structs.replace(self.weights, precision="float32"))

    def warm_up(self) -> bool:
        self.loaded()
        if self.weights.precision == "int8":  # for the compiled code and the packed weights
            self.compute(["" if self.source == "text" else np.zeros(1600, np.float32)], 16_000)
        return device() == "cpu"

    def with_weights(self, folder: Path) -> Self:
        return structs.replace(self, weights=structs.replace(self.weights, name=str(folder)))


def packs(inputs: Iterable[Tensor]) -> Iterator[list[Tensor]]:
    pack, count = list[Tensor](), 0
    for frames in inputs:
        if (count := count + len(frames)) > PACKED_FRAMES and pack:
            yield pack
            pack, count = [], len(frames)
        pack.append(frames)
    if pack:
        yield pack
