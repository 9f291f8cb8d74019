"""Blind estimates of how a clip was recorded. They rank clips; none is a calibrated measurement."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from emotune.audio.levels import FRAME, active_level, bandwidth, frame_levels, percentile, power_spectra

BANDS_HZ = (200, 700, 1600, 3400)
SMOOTHED_FRAMES, DECAY_FRAMES = 3, 8


class Quality(NamedTuple):
    level_db: float
    bandwidth_hz: float
    clarity_db: float
    """How far the speech stands above its quietest moments, band by band. Steady noise fills those."""
    contrast_db: float
    """The same over all bands at once, which other voices fill too."""
    decay_db: float
    """How far the level falls in 80 ms where it falls fastest. An echo slows that."""
    clipped_share: float

    @classmethod
    def of(cls, clip: np.ndarray, rate: int) -> "Quality":
        levels = _band_levels(clip, rate)
        clarity = percentile(levels, 90) - percentile(levels, 5)
        decay = percentile(levels[:-DECAY_FRAMES] - levels[DECAY_FRAMES:], 95)
        level = active_level(clip, rate)
        contrast = level - percentile(frame_levels(clip, rate), 10)
        measures = level, bandwidth(clip, rate), clarity.mean(), contrast, decay.mean(), clipped_share(clip)
        return cls(*map(float, measures))


def clipped_share(samples: np.ndarray) -> float:
    """Of the samples, those that stay at the clip's highest or lowest value."""
    is_flat = (samples >= 0.99 * samples.max()) | (samples <= 0.99 * samples.min())
    return float((is_flat[2:] & is_flat[1:-1] & is_flat[:-2]).sum() / len(samples))


def _band_levels(clip: np.ndarray, rate: int) -> np.ndarray:
    """(frames, bands) in dB, within the band that a telephone passes."""
    hop = round(FRAME * rate)
    size = SMOOTHED_FRAMES * hop
    frames = sliding_window_view(np.pad(clip, (0, max(0, size + DECAY_FRAMES * hop - len(clip)))), size)[::hop]
    power = power_spectra(frames, np.hanning)
    bands = np.add.reduceat(power, [round(hertz * size / rate) for hertz in BANDS_HZ], 1)[:, :-1]
    return 10 * np.log10(bands + 1e-7 * bands.max() + 1e-30)
