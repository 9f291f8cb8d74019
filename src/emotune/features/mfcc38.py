"""The write-up's 38 coefficients on 8 ms windows every 4 ms. It does not say which 38; this is the classic HTK set."""

from collections.abc import Sequence
from functools import cache
from typing import ClassVar

import numpy as np
import torch
from torchaudio.functional import create_dct, melscale_fbanks

from emotune.features.feature_set import FeatureSet, Layout
from emotune.settings import Seconds

WINDOW: Seconds = 0.008
HOP: Seconds = 0.004
# The window alone has bins 125 Hz apart, wider than the lowest mel filters. Zero padding leaves none empty.
PADDED: Seconds = 0.032
MEL_BANDS, COEFFICIENTS, DELTA_FRAMES = 26, 13, 9
DYNAMIC_RANGE = 1e-6
DCT = create_dct(COEFFICIENTS, MEL_BANDS, "ortho")
OFFSETS = torch.arange(DELTA_FRAMES) - float(DELTA_FRAMES // 2)
SLOPE = OFFSETS / OFFSETS.square().sum()


class Mfcc38(FeatureSet, frozen=True):
    batch_size: ClassVar[int] = 64

    def layout(self) -> Layout:
        return Layout("sequence", {"mfcc": COEFFICIENTS - 1, "delta": COEFFICIENTS, "delta_delta": COEFFICIENTS})

    def compute(self, inputs: Sequence[np.ndarray], rate: int) -> list[np.ndarray]:
        return [_coefficients(window, rate) for window in inputs]


@cache
def mel_filters(rate: int) -> torch.Tensor:
    return melscale_fbanks(round(PADDED * rate) // 2 + 1, 60, min(8000, rate / 2), MEL_BANDS, rate)


def _coefficients(samples: np.ndarray, rate: int) -> np.ndarray:
    size = round(WINDOW * rate)
    frames = torch.from_numpy(np.pad(samples, (0, max(0, size - len(samples))))).unfold(0, size, round(HOP * rate))
    spectrum = torch.fft.rfft(frames * torch.hamming_window(size), round(PADDED * rate))
    # torchaudio's MelSpectrogram takes 1.7 times as long.
    bands = (spectrum.real.square() + spectrum.imag.square()) @ mel_filters(rate)
    static = (bands + DYNAMIC_RANGE * bands.max() + 1e-20).log() @ DCT
    delta = _deltas(static)
    # Coefficient 0 is the level, so only its changes are kept.
    return torch.cat([static[:, 1:], delta, _deltas(delta)], 1).numpy()


def _deltas(frames: torch.Tensor) -> torch.Tensor:
    """As torchaudio's `compute_deltas`, whose convolution builds a new kernel for each length."""
    nearest = torch.arange(-(DELTA_FRAMES // 2), len(frames) + DELTA_FRAMES // 2).clamp(0, len(frames) - 1)
    return frames[nearest].unfold(0, DELTA_FRAMES, 1) @ SLOPE
