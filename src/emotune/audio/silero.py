"""The Silero VAD network, run on the weights that its makers' package ships."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

RATE = 16_000
HOP, CONTEXT = 512, 64
"""Samples that a frame adds, and those of the frame before that it sees again."""
STRIDES = {"conv1": 1, "conv2": 2, "conv3": 2, "conv4": 1}
FRAMES_AT_ONCE = 512


def speech_probabilities(samples: np.ndarray) -> np.ndarray:
    """One for each 32 ms of samples at 16 kHz."""
    import torch

    padded = np.pad(samples.astype(np.float32), (CONTEXT, -len(samples) % HOP))
    with torch.inference_mode():
        frames = torch.from_numpy(padded).unfold(0, CONTEXT + HOP, HOP)
        return decoded(torch.cat([encoded(part) for part in frames.split(FRAMES_AT_ONCE)])).numpy()


def encoded(frames: Any) -> Any:
    """(frames, 128). Products stand in for convolutions, which torch would compile anew for each clip's length."""
    from torch.fft import rfft
    from torch.nn.functional import linear, pad

    weights = network()[0]
    window = weights["stft_conv.weight"][0, 0]  # the first of a Fourier transform's windowed cosines
    spectra = rfft(pad(frames, (0, CONTEXT), "reflect").unfold(1, 256, 128) * window)
    steps = (spectra.real.square() + spectra.imag.square()).sqrt()
    for name, stride in STRIDES.items():
        taps = pad(steps, (0, 0, 1, 1)).unfold(1, 3, stride).flatten(2)
        steps = linear(taps, weights[f"{name}.weight"].flatten(1), weights[f"{name}.bias"]).relu()
    return steps[:, 0]


def decoded(steps: Any) -> Any:
    """From all the encoded frames to their probabilities."""
    weights, lstm = network()
    states = lstm(steps[:, None])[0][:, 0]
    return (states.relu() @ weights["final_conv.weight"].flatten() + weights["final_conv.bias"]).sigmoid()


@cache
def network() -> tuple[dict[str, Any], Any]:
    import torch
    from safetensors.torch import load_file

    package = find_spec("silero_vad")  # importing it would set torch's thread count for the whole program
    if package is None or package.origin is None:
        raise ModuleNotFoundError("No module named 'silero_vad'")
    weights = load_file(Path(package.origin).with_name("data") / "silero_vad_16k.safetensors")
    lstm = torch.nn.LSTM(128, 128, device="meta")  # draws no random numbers
    own = {name: weights[f"lstm_cell.{name.removesuffix('_l0')}"] for name in lstm.state_dict()}
    lstm.load_state_dict(own, assign=True)
    return weights, lstm.requires_grad_(False)
