"""Whisper's encoder, run on each clip's own length instead of on 30 s of padding."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional
from torchaudio.functional import melscale_fbanks

from emotune.audio.reader import from_array
from emotune.errors import UserError
from emotune.features.encoder import Encoder
from emotune.pretrained import Pretrained, device
from emotune.settings import Count

RATE, FFT_SIZE, HOP = 16_000, 400, 160
MAX_FRAMES = 3000
# Clips are laid end to end for the dense layers. Few distinct sizes keep the math library's kernel cache small.
PACKED_FRAMES, SIZE_STEP = 1024, 32
# A summary of the padding is one frame in every PADDING_STRIDE, at the log-mel level that follows ordinary speech.
PADDING_STRIDE, PADDING_LEVEL = 32, -0.7
# The padding next to the speech depends on it, so this many frames of it are really computed.
MARGIN_FRAMES = 5

Attention = Callable[[int, Tensor, Tensor, Tensor], Tensor]
"""From a layer's number, and its queries, keys and values, to its result. Each is (1, heads, frames, head width)."""


class Whisper(Encoder, frozen=True, kw_only=True):
    padding: Literal["summary", "none"] = "none"
    """Whisper learnt to attend to its padding. With `summary`, clips attend to a few frames that stand for it."""
    halve_after: Count | None = None
    """After this layer, or before the first one used, frames are averaged in pairs. Later layers then cost half."""

    width_key: ClassVar[str] = "d_model"
    depth_key: ClassVar[str] = "encoder_layers"
    batch_size: ClassVar[int] = 12

    def loaded(self) -> dict[str, Tensor]:
        return _load(self.weights, self.layers[1])

    def save_weights(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        (folder / "config.json").write_text(json.dumps(self.config))
        save_file(
            {f"encoder.{name}": tensor.cpu() for name, tensor in self.loaded().items()}, folder / "model.safetensors"
        )

    def hidden_states(self, inputs: Sequence[np.ndarray], rate: int) -> list[Tensor]:
        weights, margin = self.loaded(), MARGIN_FRAMES * (self.padding == "summary")
        packs: list[list[Tensor]] = [[]]
        for window in inputs:
            samples = np.pad(from_array(window, rate, RATE), (0, 2 * HOP * margin))
            frames = self._convolved(log_mel(samples, weights["conv1.weight"].shape[1]))
            if packs[-1] and sum(map(len, packs[-1])) + len(frames) > PACKED_FRAMES:
                packs.append([])
            packs[-1].append(frames + weights["embed_positions.weight"][: len(frames)])
        margin //= 2 if self.halve_after else 1
        return [states[:, : max(1, states.shape[1] - margin)] for pack in packs for states in self._encoded(pack)]

    def _convolved(self, spectrum: Tensor) -> Tensor:
        weights = self.loaded()
        frames = spectrum.to(weights["conv1.weight"])
        for name, stride in (("conv1", 1), ("conv2", 2)):
            # As a matrix product, which unlike a convolution needs no new kernel for each length.
            patches = functional.pad(frames, (0, 0, 1, 1)).unfold(0, 3, stride).flatten(1)
            product = functional.linear(
                _rounded_up(patches), weights[f"{name}.weight"].flatten(1), weights[f"{name}.bias"]
            )
            frames = functional.gelu(product[: len(patches)])
        return frames.float()

    def _encoded(self, clips: list[Tensor]) -> Sequence[Tensor]:
        first, last = self.layers
        done, stride = 0, 1
        if self.halve_after:
            done, stride = min(self.halve_after, first - 1), 2
            if done:
                clips = list(self._packed_layers(clips, range(done), 1)[-1].split([len(clip) for clip in clips]))
            clips = [functional.avg_pool1d(clip.T, stride, ceil_mode=True).T for clip in clips]
        states = torch.stack(self._packed_layers(clips, range(done, last), stride)[first - 1 - done :])
        # Standardised, or a few frames would dominate.
        return functional.layer_norm(states, states.shape[2:]).split([len(clip) for clip in clips], 1)

    def _packed_layers(self, clips: list[Tensor], layers: range, stride: int) -> list[Tensor]:
        """Each frame of `clips` stands for `stride` of Whisper's own."""
        sizes = [len(clip) for clip in clips]

        def attend(layer: int, *projections: Tensor) -> Tensor:
            by_clip = zip(*(projection.split(sizes, 2) for projection in projections), strict=True)
            return torch.cat([self._attended(layer, PADDING_STRIDE // stride, *clip) for clip in by_clip], 2)

        return list(self._layers(torch.cat(clips), layers, attend))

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
        weights, summary = self.loaded(), []

        def attend(layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
            summary.append(torch.stack([keys, values]))
            return functional.scaled_dot_product_attention(queries, keys, values)

        frame = self._convolved(torch.full((8, weights["conv1.weight"].shape[1]), PADDING_LEVEL))[2]
        frames = frame + weights["embed_positions.weight"][PADDING_STRIDE // 2 :: PADDING_STRIDE]
        list(self._layers(frames, range(self.layers[1]), attend))
        return summary

    def _layers(self, frames: Tensor, layers: range, attend: Attention) -> Iterator[Tensor]:
        """The states after each layer."""
        weights, heads, states = self.loaded(), self.config["encoder_attention_heads"], _rounded_up(frames)

        def normed(name: str) -> Tensor:
            gain, offset = weights[f"{name}.weight"], weights[f"{name}.bias"]
            return functional.layer_norm(states, gain.shape, gain.float(), offset.float()).to(gain.dtype)

        def dense(name: str, values: Tensor) -> Tensor:
            return functional.linear(values, weights[f"{name}.weight"], weights.get(f"{name}.bias"))

        for layer in layers:
            attention = f"layers.{layer}.self_attn"
            inputs = normed(f"{attention}_layer_norm")
            projections = (dense(f"{attention}.{part}_proj", inputs)[: len(frames)].float() for part in "qkv")
            attended = attend(layer, *(p.unflatten(1, (heads, -1)).transpose(0, 1)[None] for p in projections))
            merged = attended[0].transpose(0, 1).flatten(1).to(inputs.dtype)
            states = states + dense(f"{attention}.out_proj", _rounded_up(merged))
            hidden = functional.gelu(dense(f"layers.{layer}.fc1", normed(f"layers.{layer}.final_layer_norm")))
            states = states + dense(f"layers.{layer}.fc2", hidden)
            yield states[: len(frames)]


def log_mel(samples: np.ndarray, bands: int) -> Tensor:
    """(frames, bands), as Whisper was trained on."""
    signal = torch.from_numpy(np.pad(samples, (0, max(0, FFT_SIZE - len(samples)))))
    spectrum = torch.stft(signal, FFT_SIZE, HOP, window=torch.hann_window(FFT_SIZE), return_complex=True).T[:-1][
        :MAX_FRAMES
    ]
    logs = ((spectrum.real.square() + spectrum.imag.square()) @ _mel_filters(bands)).clamp(min=1e-10).log10()
    return (logs.clamp(min=logs.max() - 8) + 4) / 4


def _rounded_up(rows: Tensor) -> Tensor:
    return functional.pad(rows, (0, 0, 0, -len(rows) % SIZE_STEP))


@cache
def _mel_filters(bands: int) -> Tensor:
    return melscale_fbanks(FFT_SIZE // 2 + 1, 0, RATE / 2, bands, RATE, "slaney", "slaney")


@cache
def _load(weights: Pretrained, depth: int) -> dict[str, Tensor]:
    """Straight from safetensors: importing transformers would take longer than encoding a few dozen clips."""
    tensors = {}
    for path in sorted(weights.folder().glob("model*.safetensors")):
        with safe_open(path, "pt") as file:
            for key in file.keys():  # noqa: SIM118 - not a dict
                parts = key.removeprefix("model.").split(".")
                if parts[0] == "encoder" and (parts[1] != "layers" or int(parts[2]) < depth):
                    tensors[".".join(parts[1:])] = file.get_tensor(key).to(device(), weights.dtype)
    if f"layers.{depth - 1}.fc2.weight" not in tensors:
        raise UserError(
            f"{weights.name} has no Whisper encoder of {depth} layers in safetensors. Check features.weights.name."
        )
    return tensors
