"""Telling whether two clips hold the same recording, whatever its gain, rate, codec or ends.

A clip's landmarks are the peaks of its loudness. Each has a code for the fine detail of the spectrum there, which
follows every waver of the voice. Like codes only suggest a pair and its offset: the waveforms decide.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from emotune.settings import Seconds

RATE = 4000
# Telephones and low bit rates keep this band, and keep its waveform.
LOW_HZ, HIGH_HZ, EDGE_HZ = 250, 1850, 100
# In samples at RATE.
HOP, WINDOW, LEVEL_SAMPLES, MAX_LAG, PEAK_WIDTH, MIN_OVERLAP = 16, 1536, 100, 320, 120, 1000

SMOOTHING_HOPS, SPACING_HOPS, RANGE_DB = 10, 15, 25
DETAIL_BINS, ENVELOPE_BINS, ENVELOPE_FLOOR = 5, 15, 0.02
CODE_WORDS = 4

LEVEL_FLOOR, WHITENING, WHITENING_HZ, WHITENING_FLOOR = 0.002, 0.7, 50, 1e-4
# The closest two takes of one word in FSDD agree to 0.6, and 99% of copies in GSM or 12 kbit/s Opus to 0.68 or more.
AGREEMENT, EXACT, TONE_RATIO = 0.65, 0.999, 0.55


class Landmarks(NamedTuple):
    places: np.ndarray
    """In seconds."""
    codes: np.ndarray
    """(landmarks, CODE_WORDS) of 64 bits. The share of bits that differ is the angle between two spectra, over pi."""


def narrowband(samples: np.ndarray, rate: int) -> np.ndarray:
    """The band that copies share, at `RATE`."""
    unit = math.gcd(rate, RATE)
    units = fft.next_fast_len(math.ceil(len(samples) * unit / rate), real=True)
    size = units * RATE // unit
    spectrum = fft.rfft(samples, units * rate // unit)[: size // 2 + 1]
    hertz = np.arange(len(spectrum), dtype=np.float32) * (RATE / size)
    spectrum *= (np.minimum(hertz - LOW_HZ, HIGH_HZ - hertz) / EDGE_HZ + 0.5).clip(0, 1)
    return fft.irfft(spectrum, size)[: len(samples) * RATE // rate]


def landmarks(band: np.ndarray) -> Landmarks:
    padded = np.pad(band, (WINDOW // 2, WINDOW // 2 + -len(band) % HOP))
    energy = np.square(padded[WINDOW // 2 : -WINDOW // 2]).reshape(-1, HOP).sum(1)
    level = ndimage.gaussian_filter1d(energy, SMOOTHING_HOPS, mode="constant")
    is_peak = level == ndimage.maximum_filter1d(level, 2 * SPACING_HOPS + 1)
    starts = np.flatnonzero(is_peak & (level > level.max(initial=0) * 10 ** (-RANGE_DB / 10))) * HOP
    window, directions = _projection()
    spectra = np.abs(fft.rfft(padded[starts[:, None] + np.arange(WINDOW)] * window))
    envelope = ndimage.uniform_filter1d(spectra, ENVELOPE_BINS) + ENVELOPE_FLOOR * spectra.max(1, keepdims=True)
    detail = (spectra - ndimage.uniform_filter1d(spectra, DETAIL_BINS)) / np.sqrt(envelope)
    return Landmarks(starts / RATE, np.packbits(detail @ directions > 0, axis=1).view(np.uint64))


def is_same_sound(first: np.ndarray, second: np.ndarray, offset: Seconds) -> bool:
    """Whether two bands agree wherever they overlap, when the second starts about `offset` after the first."""
    shift, needed = round(offset * RATE), min(MIN_OVERLAP, 0.8 * len(first), 0.8 * len(second))
    first, second = first[max(shift, 0) :], second[max(-shift, 0) :]
    if (length := min(len(first), len(second))) < max(needed, MAX_LAG):
        return False
    by_lag = _correlation(np.stack([first[:length], second[:length]]))
    peak, elsewhere = by_lag.max(), by_lag[np.abs(np.arange(len(by_lag)) - by_lag.argmax()) > 2 * PEAK_WIDTH].max()
    is_tone = elsewhere > TONE_RATIO * peak  # it agrees with any other tone of its pitch, at many lags
    return bool(peak >= (EXACT if is_tone else AGREEMENT))


def _correlation(pair: np.ndarray) -> np.ndarray:
    """For each half sample of lag, whatever the polarity and phase.

    Level and spectrum are evened out first. Otherwise one steady vowel decides, which another take may have too.
    """
    power = ndimage.uniform_filter1d(np.square(pair), LEVEL_SAMPLES)
    size = fft.next_fast_len(pair.shape[1] + MAX_LAG, real=True)
    spectra = fft.rfft(pair / np.sqrt(_floored(power, LEVEL_FLOOR)), size)
    spectra[:, : LOW_HZ * size // RATE] = spectra[:, HIGH_HZ * size // RATE :] = 0
    power = ndimage.uniform_filter1d(np.square(np.abs(spectra)), WHITENING_HZ * size // RATE)
    spectra /= _floored(power, WHITENING_FLOOR) ** (WHITENING / 2)
    spectra /= np.linalg.norm(spectra, axis=1, keepdims=True).clip(1e-12)
    by_lag = np.abs(fft.ifft(spectra[0] * spectra[1].conj(), 2 * size, norm="forward"))
    return by_lag[np.arange(-2 * MAX_LAG, 2 * MAX_LAG)]


def _floored(values: np.ndarray, share: float) -> np.ndarray:
    return values + share * values.max(1, keepdims=True) + 1e-20


@cache
def _projection() -> tuple[np.ndarray, np.ndarray]:
    """A Tukey window, and the random directions whose signs make a code (SimHash)."""
    window = np.insert(np.hanning(WINDOW // 2), WINDOW // 4, np.ones(WINDOW // 2))
    directions = np.random.default_rng(0).normal(size=(WINDOW // 2 + 1, 64 * CODE_WORDS))
    return window.astype(np.float32), directions.astype(np.float32)
