"""Measuring a sound's level and bandwidth."""

from collections.abc import Callable
from functools import cache

import numpy as np

from emotune.settings import Seconds

FRAME: Seconds = 0.01
SILENCE_DB = -75.0
# Sound this faint whose level hardly moves is a room or a microphone, not a voice.
FAINT_DB, STEADY_DB = -50.0, 6.0
NORMAL_LEVEL_DB = -23.0
ACTIVE_RANGE_DB = 25.0
STEADY_FRAMES, STEADY_PERCENT = 20, 10
BAND_SAMPLES, BAND_RANGE = 256, 1e-6


def frame_levels(samples: np.ndarray, rate: int) -> np.ndarray:
    """dB re full scale of each 10 ms, ignoring any DC offset."""
    size = min(round(FRAME * rate), len(samples))
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    return 10 * np.log10(frames.var(1) + 1e-12)


def percentile(values: np.ndarray, percent: float) -> np.ndarray:
    """Down the first axis. For a clip's few values NumPy's own takes ten times as long."""
    ranked = np.sort(values, 0)
    below, share = divmod(percent / 100 * (len(values) - 1), 1)
    return ranked[int(below)] + share * (ranked[min(int(below) + 1, len(values) - 1)] - ranked[int(below)])


def is_silent(levels: np.ndarray) -> bool:
    return bool(levels.max() < SILENCE_DB or (levels.max() < FAINT_DB and is_steady(levels)))


def is_steady(levels: np.ndarray) -> bool:
    """Hiss, hum or a tone: the level of speech moves far more."""
    return bool(len(levels) >= STEADY_FRAMES and levels.max() - percentile(levels, STEADY_PERCENT) < STEADY_DB)


def active_level(samples: np.ndarray, rate: int) -> float:
    """dB re full scale of the speech, leaving out pauses."""
    levels = frame_levels(samples, rate)
    return float(10 * np.log10(np.mean(10 ** (levels[levels > levels.max() - ACTIVE_RANGE_DB] / 10))))


def levelled(samples: np.ndarray, rate: int) -> np.ndarray:
    return samples * np.float32(10 ** ((NORMAL_LEVEL_DB - active_level(samples, rate)) / 20))


def power_spectra(frames: np.ndarray, window: Callable[[int], np.ndarray]) -> np.ndarray:
    import torch  # its transform takes a third of NumPy's time

    spectra = torch.fft.rfft(torch.from_numpy(frames * _window(window, frames.shape[1]))).numpy()
    return spectra.real**2 + spectra.imag**2


@cache
def _window(kind: Callable[[int], np.ndarray], size: int) -> np.ndarray:
    return kind(size).astype(np.float32)


def bandwidth(samples: np.ndarray, rate: int) -> float:
    """The highest frequency, in Hz, within 60 dB of the long-term spectrum's peak."""
    size = BAND_SAMPLES
    frames = np.pad(samples, (0, -len(samples) % size)).reshape(-1, size)
    power = power_spectra(frames, np.blackman).mean(0)[1:]
    return float((np.flatnonzero(power >= power.max() * BAND_RANGE)[-1] + 1) * rate / size)
