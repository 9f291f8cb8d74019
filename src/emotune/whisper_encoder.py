"""Whisper's encoder on any number of frames, for features and for transcription. The stock one insists on 30 s."""

import json
from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchaudio.transforms import MelSpectrogram

from emotune.errors import UserError
from emotune.pretrained import Pretrained
from emotune.stored_weights import load_tensors, round_layers
from emotune.transformer import Transformer, rounded_up

RATE, FFT_SIZE, HOP = 16_000, 400, 160
MAX_FRAMES = 3000
QUANTISED = ("conv2.weight", "_proj.weight", "fc1.weight", "fc2.weight")


class WhisperEncoder(Transformer):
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
            frames = self.activated(rounded_up(patches), name)[: patches.shape[0]]
        return frames.float()

    def embedded(self, spectrum: Tensor) -> Tensor:
        """The first layer's input."""
        frames = self.convolved(spectrum)
        return frames + self.positions[: frames.shape[0]]


def log_mel(samples: np.ndarray, bands: int) -> Tensor:
    """(frames, bands), as Whisper was trained on."""
    signal = torch.from_numpy(np.pad(samples, (0, max(0, FFT_SIZE - len(samples)))))
    logs = _mel_spectrogram(bands, signal.dtype)(signal).T[:-1][:MAX_FRAMES].clamp(min=1e-10).log10()
    return (logs.clamp(min=logs.max() - 8) + 4) / 4


@cache
def _mel_spectrogram(bands: int, dtype: torch.dtype = torch.float32) -> Callable[[Tensor], Tensor]:
    return MelSpectrogram(RATE, FFT_SIZE, hop_length=HOP, n_mels=bands, norm="slaney", mel_scale="slaney").to(dtype)


@cache
def load_encoder(weights: Pretrained, depth: int) -> WhisperEncoder:
    def rename(key: str) -> str | None:
        parts = key.removeprefix("model.").split(".")
        is_used = parts[0] == "encoder" and (parts[1] != "layers" or int(parts[2]) < depth)
        return ".".join(parts[1:]) if is_used else None

    tensors = load_tensors(weights, rename, QUANTISED)
    if f"layers.{depth - 1}.fc2.weight" not in tensors:
        raise UserError(f"{weights.name} has no Whisper encoder of {depth} layers. Check weights.name.")
    heads = json.loads((weights.folder() / "config.json").read_bytes())["encoder_attention_heads"]
    if weights.precision != "int8":
        return WhisperEncoder(tensors, heads)
    from emotune.int8.transformer import Int8Transformer  # it imports numba

    class Int8WhisperEncoder(Int8Transformer, WhisperEncoder):
        pass

    round_layers(tensors, [name.removesuffix(".weight") for name in tensors if name.endswith(QUANTISED)])
    return Int8WhisperEncoder(tensors, heads)
