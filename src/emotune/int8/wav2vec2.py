"""wav2vec2 and HuBERT in int8. Their convolutions cost more than their first five layers, so they are rounded too."""

import math
from functools import cached_property
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from emotune.int8.dense import Dense, activated, layer_norm
from emotune.int8.float_products import product
from emotune.int8.model import Int8Model
from emotune.int8.rounding import quantised, quantised_weight
from emotune.stored_weights import round_layers

CONVOLUTION, POSITION = "feature_extractor.conv_layers", "encoder.pos_conv_embed.conv"
CONVOLUTION_EPSILON = 1e-5
# The first convolution's 64 rows for each of these frames fit in the processor's cache.
FRAMES_AT_ONCE = 96


class Wav2Vec2(Int8Model):
    roots = "feature_extractor|feature_projection|encoder"
    layer = "encoder.layers"
    parts: ClassVar[dict[str, str]] = {
        **{f"attention.{part}_proj": f"self_attn.{part}_proj" for part in ("q", "k", "v", "out")},
        "layer_norm": "self_attn_layer_norm",
        "feed_forward.intermediate_dense": "fc1",
        "feed_forward.output_dense": "fc2",
        "final_layer_norm": "final_layer_norm",
    }

    def round_weights(self) -> None:
        super().round_weights()
        later = range(1, len(self.config["conv_kernel"]))
        round_layers(self.tensors, [f"{CONVOLUTION}.{layer}.conv" for layer in later], by_tap=True)

    def embedded(self, inputs: Tensor) -> Tensor:
        transformer, frames = self.transformer, self._convolved(inputs)
        if self.config.get("feat_proj_layer_norm", True):
            frames = transformer.normed(frames, "feature_projection.layer_norm")
        weight, bias = (self.tensors[f"feature_projection.projection.{kind}"] for kind in ("weight", "bias"))
        frames = product(frames, weight) + bias
        taps = self.config["num_conv_pos_embeddings"]
        groups = functional.pad(frames, (0, 0, taps // 2, (taps - 1) // 2)).chunk(len(self._position_groups), 1)
        by_group = zip(self._position_groups, groups, strict=True)
        frames += torch.cat([dense(quantised(group, taps=taps), gelu=True) for dense, group in by_group], 1)
        return frames if transformer.is_norm_first else transformer.normed(frames, "encoder.layer_norm")

    def _convolved(self, samples: Tensor) -> Tensor:
        kernels, strides = self.config["conv_kernel"], self.config["conv_stride"]
        patches = samples.unfold(0, kernels[0], strides[0])
        weight, bias = self._first_convolution(patches)
        hop = math.prod(strides[1:])
        reach = 1 + sum((kernels[layer] - 1) * math.prod(strides[1:layer]) for layer in range(1, len(kernels)))
        parts = []
        for start in range(0, len(patches) - reach + 1, FRAMES_AT_ONCE * hop):
            rows = product(patches[start : start + (FRAMES_AT_ONCE - 1) * hop + reach], weight)
            rows = self._layer_normed(rows + bias, 0) if self._norms_each_frame else activated(rows, bias)
            for layer in range(1, len(kernels)):
                dense = self.transformer.dense_layer(f"{CONVOLUTION}.{layer}.conv")
                rounded = quantised(rows, taps=kernels[layer], stride=strides[layer])
                rows = dense(rounded, gelu=not self._norms_each_frame)
                rows = self._layer_normed(rows, layer) if self._norms_each_frame else rows
            parts.append(rows)
        return torch.cat(parts)

    @property
    def _norms_each_frame(self) -> bool:
        return bool(self.config["feat_extract_norm"] == "layer")

    def _norm(self, layer: int) -> list[Tensor]:
        return [self.tensors[f"{CONVOLUTION}.{layer}.layer_norm.{kind}"] for kind in ("weight", "bias")]

    def _layer_normed(self, rows: Tensor, layer: int) -> Tensor:
        gain, offset = self._norm(layer)
        return activated(layer_norm(rows, gain, torch.zeros_like(offset), CONVOLUTION_EPSILON), offset)

    def _first_convolution(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        """A norm over time is folded in: each channel's mean and variance follow from those of the patches."""
        weight = self.tensors[f"{CONVOLUTION}.0.conv.weight"].flatten(1)
        if self._norms_each_frame:
            return weight, self.tensors.get(f"{CONVOLUTION}.0.conv.bias", torch.zeros(len(weight)))
        (gain, offset), weight, patches = self._norm(0), weight.double(), patches.double()
        variance = (weight @ patches.T.cov(correction=0) * weight).sum(1)
        weight *= (gain / (variance + CONVOLUTION_EPSILON).sqrt())[:, None]
        return weight.float(), (offset - weight @ patches.mean(0)).float()

    @cached_property
    def _position_groups(self) -> list[Dense]:
        tensors, count = self.tensors, self.config["num_conv_pos_embedding_groups"]
        names = ("weight_g", "weight_v")
        if f"{POSITION}.weight_g" not in tensors:
            names = ("parametrizations.weight.original0", "parametrizations.weight.original1")
        length, direction = (tensors[f"{POSITION}.{name}"].double() for name in names)
        weight = (direction * (length / direction.square().sum((0, 1)).sqrt())).float().mT.flatten(1)
        by_group = zip(weight.chunk(count), tensors[f"{POSITION}.bias"].chunk(count), strict=True)
        return [Dense(quantised_weight(own), bias) for own, bias in by_group]
