"""Whisper's encoder, run on each clip's own length instead of on 30 s of padding."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import ClassVar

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

RATE, FFT_SIZE, HOP = 16_000, 400, 160
MAX_FRAMES = 3000
# Clips are laid end to end for the dense layers. Few distinct sizes keep the math library's kernel cache small.
PACKED_FRAMES, SIZE_STEP = 1024, 32


class Whisper(Encoder, frozen=True):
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
        packs: list[list[Tensor]] = [[]]
        for window in inputs:
            frames = self._embedded(from_array(window, rate, RATE))
            if packs[-1] and sum(map(len, packs[-1])) + len(frames) > PACKED_FRAMES:
                packs.append([])
            packs[-1].append(frames)
        return [states for pack in packs for states in self._encoded(pack)]

    def _embedded(self, samples: np.ndarray) -> Tensor:
        weights = self.loaded()
        kernel = weights["conv1.weight"]
        frames = log_mel(samples, kernel.shape[1]).to(kernel)
        for name, stride in (("conv1", 1), ("conv2", 2)):
            # As a matrix product, which unlike a convolution needs no new kernel for each length.
            patches = functional.pad(frames, (0, 0, 1, 1)).unfold(0, 3, stride).flatten(1)
            product = functional.linear(
                _rounded_up(patches), weights[f"{name}.weight"].flatten(1), weights[f"{name}.bias"]
            )
            frames = functional.gelu(product[: len(patches)])
        return frames.float() + weights["embed_positions.weight"][: len(frames)]

    def _encoded(self, clips: list[Tensor]) -> Sequence[Tensor]:
        weights, heads = self.loaded(), self.config["encoder_attention_heads"]
        sizes, states, kept = [len(clip) for clip in clips], _rounded_up(torch.cat(clips)), []

        def normed(name: str) -> Tensor:
            gain, offset = weights[f"{name}.weight"], weights[f"{name}.bias"]
            return functional.layer_norm(states, gain.shape, gain.float(), offset.float()).to(gain.dtype)

        def dense(name: str, values: Tensor) -> Tensor:
            return functional.linear(values, weights[f"{name}.weight"], weights.get(f"{name}.bias"))

        for layer in range(self.layers[1]):
            attention = f"layers.{layer}.self_attn"
            inputs = normed(f"{attention}_layer_norm")
            projections = (dense(f"{attention}.{part}_proj", inputs)[: sum(sizes)].float() for part in "qkv")
            by_clip = zip(
                *(p.unflatten(1, (heads, -1)).transpose(0, 1)[None].split(sizes, 2) for p in projections), strict=True
            )
            attended = torch.cat(
                [functional.scaled_dot_product_attention(*clip)[0].transpose(0, 1) for clip in by_clip]
            )
            states = states + dense(f"{attention}.out_proj", _rounded_up(attended.flatten(1).to(inputs.dtype)))
            hidden = functional.gelu(dense(f"layers.{layer}.fc1", normed(f"layers.{layer}.final_layer_norm")))
            states = states + dense(f"layers.{layer}.fc2", hidden)
            if layer + 1 >= self.layers[0]:
                kept.append(functional.layer_norm(states[: sum(sizes)], states.shape[1:]))  # or a few frames dominate
        return torch.stack(kept).split(sizes, 1)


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
