"""Whisper's encoder, run on each clip's own length instead of on 30 s of padding."""

import json
import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal, Self

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from emotune.audio.reader import from_array
from emotune.features.encoder import Encoder, packs
from emotune.pretrained import WEIGHTS
from emotune.settings import Count
from emotune.whisper_encoder import HOP, RATE, WhisperEncoder, load_encoder, log_mel

# A summary of the padding is one frame in every PADDING_STRIDE, at the log-mel level that follows ordinary speech.
PADDING_STRIDE, PADDING_LEVEL = 32, -0.7
# The padding next to the speech depends on it, so this many frames of it are really computed.
MARGIN_FRAMES = 5


class Whisper(Encoder, frozen=True, kw_only=True):
    padding: Literal["summary", "none"]
    """Whisper learnt to attend to its padding. With `summary`, clips attend to a few frames that stand for it."""
    halve_after: Count | None
    """After this layer, or before the first one used, frames are averaged in pairs. Later layers then cost half."""

    width_key: ClassVar[str] = "d_model"
    depth_key: ClassVar[str] = "encoder_layers"
    batch_size: ClassVar[int] = 12

    def offers_int8(self) -> bool:
        return True

    def loaded(self) -> WhisperEncoder:
        return load_encoder(self.weights, self.layers[1])

    def save_weights(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        (folder / "config.json").write_text(json.dumps(self.config))
        save_file({f"encoder.{name}": tensor.cpu() for name, tensor in self.loaded().tensors.items()}, folder / WEIGHTS)

    def has_states_of(self, narrower: Self) -> bool:
        return (self.padding, self._full_rate_layers) == (narrower.padding, narrower._full_rate_layers)

    @property
    def _full_rate_layers(self) -> int | None:
        """How many layers come before the halving, if there is one."""
        return min(self.halve_after, self.layers[0] - 1) if self.halve_after else None

    def hidden_states(self, inputs: Sequence[np.ndarray], rate: int) -> list[Tensor]:
        encoder, margin = self.loaded(), MARGIN_FRAMES * (self.padding == "summary")
        padded = (np.pad(from_array(window, rate, RATE), (0, 2 * HOP * margin)) for window in inputs)
        # Rounding to 8 bits would magnify the last bits of a float32 spectrum, which differ between processors.
        kind = np.float64 if self.weights.precision == "int8" else np.float32
        clips = [encoder.embedded(log_mel(samples.astype(kind), encoder.bands)) for samples in padded]
        margin //= 2 if self.halve_after else 1
        return [own[:, : max(1, own.shape[1] - margin)] for pack in packs(clips) for own in self._encoded(pack)]

    def _encoded(self, clips: list[Tensor]) -> Sequence[Tensor]:
        first, last = self.layers
        done, stride = 0, 1
        if self._full_rate_layers is not None:
            done, stride = self._full_rate_layers, 2
            if done:
                clips = list(self._packed_layers(clips, range(done), 1)[-1].split([clip.shape[0] for clip in clips]))
            clips = [functional.avg_pool1d(clip.T, stride, ceil_mode=True).T for clip in clips]
        states = torch.stack(self._packed_layers(clips, range(done, last), stride)[first - 1 - done :])
        # Standardised, or a few frames would dominate.
        return functional.layer_norm(states, states.shape[2:]).split([clip.shape[0] for clip in clips], 1)

    def _packed_layers(self, clips: list[Tensor], layers: range, stride: int) -> list[Tensor]:
        """Each frame of `clips` stands for `stride` of Whisper's own."""
        sizes, worth = [clip.shape[0] for clip in clips], PADDING_STRIDE // stride

        def attend(layer: int, *projections: Tensor) -> Tensor:
            if self.weights.precision == "int8":
                from emotune.int8.attention import attention

                padding = self._padding_summary[layer] if self.padding == "summary" else None
                return attention(*projections, sizes=sizes, padding=padding, worth=worth)  # type: ignore[misc, arg-type]
            by_clip = zip(*(projection.float().split(sizes, 2) for projection in projections), strict=True)
            return torch.cat([self._attended(layer, worth, *clip) for clip in by_clip], 2)

        return list(self.loaded().layers(torch.cat(clips), layers, attend))

    def _attended(self, layer: int, padding_worth: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        if self.padding == "none":
            return functional.scaled_dot_product_attention(queries, keys, values)
        size = keys.shape[2]
        padding = self._padding_summary[layer][..., size // padding_worth :, :]
        keys, values = torch.cat([keys, padding[0]], 2), torch.cat([values, padding[1]], 2)
        log_counts = functional.pad(keys.new_zeros(1, size), (0, padding.shape[3]), value=math.log(padding_worth))
        return functional.scaled_dot_product_attention(queries, keys, values, log_counts)

    @cached_property
    def _padding_summary(self) -> list[Tensor]:
        """For each layer, the keys and the values of padding that hears only itself."""
        encoder, summary = self.loaded(), []

        def attend(layer: int, *projections: Tensor) -> Tensor:
            queries, keys, values = (projection.float() for projection in projections)
            summary.append(torch.stack([keys, values]))
            if self.weights.precision == "int8":
                from emotune.int8.attention import attention

                return attention(queries, keys, values, [keys.shape[2]])
            return functional.scaled_dot_product_attention(queries, keys, values)

        frame = encoder.convolved(torch.full((8, encoder.bands), PADDING_LEVEL))[2]
        frames = frame + encoder.positions[PADDING_STRIDE // 2 :: PADDING_STRIDE]
        list(encoder.layers(frames, range(self.layers[1]), attend))
        return summary
