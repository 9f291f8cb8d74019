"""Whisper's encoder on any number of frames, for features and for transcription. The stock one insists on 30 s."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor
from torch.nn import functional
from torchaudio.transforms import MelSpectrogram

from emotune.errors import UserError
from emotune.pretrained import Pretrained, device, weight_files

RATE, FFT_SIZE, HOP = 16_000, 400, 160
MAX_FRAMES = 3000
# Few distinct sizes keep the math library's kernel cache small.
SIZE_STEP = 32
QUANTISED = ("conv2.weight", "_proj.weight", "fc1.weight", "fc2.weight")

Attention = Callable[[int, Tensor, Tensor, Tensor], Tensor]
"""From a layer's number, and its queries, keys and values, to its result. Each is (1, heads, frames, head width)."""


@dataclass(frozen=True)
class WhisperEncoder:
    tensors: dict[str, Tensor]
    """By their names in transformers. An int8 `NAME.weight` has `NAME.scales` beside it."""
    heads: int

    @property
    def bands(self) -> int:
        return self.tensors["conv1.weight"].shape[1]

    @property
    def positions(self) -> Tensor:
        return self.tensors["embed_positions.weight"]

    def convolved(self, frames: Tensor) -> Tensor:
        """From `log_mel`'s frames to half as many, (frames, width)."""
        frames = frames.to(self.positions)
        for name, stride in (("conv1", 1), ("conv2", 2)):
            # As a matrix product, which unlike a convolution needs no new kernel for each length.
            patches = functional.pad(frames, (0, 0, 1, 1)).unfold(0, 3, stride).flatten(1)
            frames = functional.gelu(self._dense(_rounded_up(patches), name)[0][: len(patches)])
        return frames.float()

    def embedded(self, spectrum: Tensor) -> Tensor:
        """The first layer's input."""
        frames = self.convolved(spectrum)
        return frames + self.positions[: len(frames)]

    def layers(self, frames: Tensor, numbers: range, attend: Attention) -> Iterator[Tensor]:
        """The states after each layer, in float32. Only `attend` lets one frame affect another."""
        states, count = _rounded_up(frames), len(frames)
        for layer in numbers:
            name = f"layers.{layer}"
            inputs = self.normed(states, f"{name}.self_attn_layer_norm")
            projections = self._dense(inputs, *(f"{name}.self_attn.{part}_proj" for part in "qkv"))
            by_head = (values[:count].unflatten(1, (self.heads, -1)).transpose(0, 1)[None] for values in projections)
            merged = attend(layer, *by_head)[0].transpose(0, 1).flatten(1).to(inputs.dtype)
            states = states + self._dense(_rounded_up(merged), f"{name}.self_attn.out_proj")[0]
            hidden = self._dense(self.normed(states, f"{name}.final_layer_norm"), f"{name}.fc1")[0]
            states = states + self._dense(torch.ops.aten.gelu_(hidden), f"{name}.fc2")[0]
            yield states[:count]

    def normed(self, states: Tensor, name: str) -> Tensor:
        gain, offset = self.tensors[f"{name}.weight"], self.tensors[f"{name}.bias"]
        return functional.layer_norm(states, gain.shape, gain.float(), offset.float()).to(gain.dtype)

    def _dense(self, inputs: Tensor, *names: str) -> list[Tensor]:
        layers = [(self.tensors[f"{name}.weight"].flatten(1), self.tensors.get(f"{name}.bias")) for name in names]
        if layers[0][0].is_floating_point():
            return [functional.linear(inputs, weight, bias) for weight, bias in layers]
        from emotune import int8  # it imports numba

        rounded = int8.quantised(inputs)
        return [
            int8.linear(rounded, int8.Quantised(weight, self.tensors[f"{name}.scales"]), bias)
            for name, (weight, bias) in zip(names, layers, strict=True)
        ]


def log_mel(samples: np.ndarray, bands: int) -> Tensor:
    """(frames, bands), as Whisper was trained on."""
    signal = torch.from_numpy(np.pad(samples, (0, max(0, FFT_SIZE - len(samples)))))
    logs = _mel_spectrogram(bands)(signal).T[:-1][:MAX_FRAMES].clamp(min=1e-10).log10()
    return (logs.clamp(min=logs.max() - 8) + 4) / 4


def _rounded_up(rows: Tensor) -> Tensor:
    return functional.pad(rows, (0, 0, 0, -len(rows) % SIZE_STEP))


@cache
def _mel_spectrogram(bands: int) -> Callable[[Tensor], Tensor]:
    return MelSpectrogram(RATE, FFT_SIZE, hop_length=HOP, n_mels=bands, norm="slaney", mel_scale="slaney")


@cache
def load_encoder(weights: Pretrained, depth: int) -> WhisperEncoder:
    """Straight from safetensors: importing transformers would take longer than encoding a few dozen clips."""
    folder, tensors = weights.folder(), {}
    where = "cpu" if weights.precision == "int8" else device()
    for name, tensor in _stored(folder, depth):
        if weights.precision == "int8" and name.endswith(QUANTISED) and tensor.is_floating_point():
            from emotune import int8

            tensor, tensors[name.removesuffix("weight") + "scales"] = int8.quantised(tensor.flatten(1).float())
        elif tensor.dtype == torch.int8 and weights.precision != "int8":
            raise UserError(f"{weights.name} holds int8 weights. Set features.weights.precision=int8.")
        tensors[name] = tensor.to(where, weights.dtype if tensor.is_floating_point() else None)
    if f"layers.{depth - 1}.fc2.weight" not in tensors:
        raise UserError(f"{weights.name} has no Whisper encoder of {depth} layers. Check weights.name.")
    return WhisperEncoder(tensors, json.loads((folder / "config.json").read_bytes())["encoder_attention_heads"])


def _stored(folder: Path, depth: int) -> Iterator[tuple[str, Tensor]]:
    for path in weight_files(folder):
        try:
            with safe_open(path, "pt") as file:
                for key in file.keys():  # noqa: SIM118 - not a dict
                    parts = key.removeprefix("model.").split(".")
                    if parts[0] == "encoder" and (parts[1] != "layers" or int(parts[2]) < depth):
                        yield ".".join(parts[1:]), file.get_tensor(key)
        except SafetensorError as error:
            raise UserError(f"{path} is damaged ({error}). Download or copy it again.") from None
