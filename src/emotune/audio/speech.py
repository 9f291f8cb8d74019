"""Whether a sound holds speech, and where."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from emotune.audio.levels import NORMAL_LEVEL_DB, levelled
from emotune.audio.reader import from_array
from emotune.audio.silero import HOP, RATE, speech_probabilities
from emotune.settings import Seconds

STEP: Seconds = HOP / RATE
LAG = 2
"""Frames by which the network's answer trails the sound."""
PAUSE: Seconds = 0.3
BEFORE, AFTER = 0.15, 0.05
"""Seconds around the network's answer that may still hold a faint consonant."""
CERTAIN, CERTAIN_FRAMES = 0.97, 8
SYLLABLE_FRAMES = 5
SLOWER = (0.7, 0.5)
"""The network takes a scream for music. Where it passes over loud sound, it listens again at these speeds."""
TOO_BRIEF: Seconds = 0.35
"""The network misses a tenth of the words that are cut out of a sentence as briefly as this."""
LOUD_POWER = 10 ** ((NORMAL_LEVEL_DB - 6) / 10)
VOICE_BINS = slice(5, 256)
"""80 to 4,000 Hz."""
ENVELOPE_BINS = 25
LEAST_MEAN, PER_TONALITY, HELD_NOTE = 0.1, 0.5, 0.8


@dataclass(frozen=True)
class Detection:
    samples: np.ndarray
    """At the network's rate and at one level, so that a microphone's gain changes nothing."""
    probabilities: np.ndarray

    @classmethod
    def of(cls, samples: np.ndarray, rate: int) -> "Detection":
        centred = np.pad(samples - samples.mean(), (0, max(0, round(STEP * rate) - len(samples))))
        heard = levelled(from_array(centred, rate, RATE), RATE)
        padded = np.pad(heard, (0, -len(heard) % HOP + (LAG + 1) * HOP))
        probabilities = speech_probabilities(padded)
        is_loud = padded.reshape(-1, HOP).var(1) > LOUD_POWER
        for speed in SLOWER:
            if (is_loud & (probabilities < 0.5)).sum() >= SYLLABLE_FRAMES:
                slowed = speech_probabilities(from_array(padded, round(speed * RATE), RATE))
                again = np.interp(np.arange(len(probabilities)) / speed, np.arange(len(slowed)), slowed)
                probabilities = np.maximum(probabilities, again)
        return cls(heard, probabilities)

    def has_speech(self) -> bool:
        """The network fires briefly at the onset of a note or a hum, and only weakly on a whisper.

        So short of certainty, its answer is averaged over the loud frames, and must be higher the more they are tones.
        """
        if (self.probabilities > CERTAIN).sum() >= CERTAIN_FRAMES:
            return True
        count = len(self.probabilities) - LAG - 1
        frames = sliding_window_view(np.pad(self.samples, (HOP // 2, 2 * HOP)), 2 * HOP)[::HOP][:count]
        power = np.square(np.abs(np.fft.rfft(frames * np.hanning(2 * HOP))))[:, VOICE_BINS] + 1e-20
        loudness = np.sqrt(power.sum(1))
        mean = np.average(np.maximum(self.probabilities[:count], self.probabilities[LAG:-1]), weights=loudness)
        tonality = _tonality(power, loudness)
        is_brief = len(self.samples) < TOO_BRIEF * RATE
        return bool(mean > LEAST_MEAN + PER_TONALITY * tonality or (is_brief and tonality < HELD_NOTE))

    def stretches(self) -> list[tuple[Seconds, Seconds]]:
        """Runs of speech with no pause in them."""
        runs = [run for run in self._runs(0.5) if len(run) >= SYLLABLE_FRAMES]
        return [(max(run[0] * STEP - BEFORE, 0), (run[-1] + 1) * STEP + AFTER) for run in runs]

    def extent(self) -> tuple[Seconds, Seconds]:
        """From the first speech to the last, in a clip that has some. A click beside it does not count."""
        runs = self._runs(self.probabilities.max() / 2)
        weights = np.array([self.probabilities[run].sum() for run in runs])
        kept = np.flatnonzero(weights >= min(SYLLABLE_FRAMES, weights.max() / 2))
        return runs[kept[0]][0] * STEP - BEFORE, (runs[kept[-1]][-1] + 1) * STEP + AFTER

    def _runs(self, threshold: float) -> list[np.ndarray]:
        active = np.flatnonzero(self.probabilities >= threshold)
        return np.split(active, np.flatnonzero(np.diff(active) > PAUSE / STEP) + 1) if len(active) else []


def peaks_of(spectra: np.ndarray) -> np.ndarray:
    """Each row less its moving average."""
    padded = np.pad(spectra, ((0, 0), (ENVELOPE_BINS // 2,) * 2), "symmetric")
    return spectra - sliding_window_view(padded, ENVELOPE_BINS, 1).mean(2)


def _tonality(power: np.ndarray, loudness: np.ndarray) -> float:
    """How alike the spectrum's peaks are 64 ms apart: about 0 for noise, 0.3 for a voice and 0.9 for a held note."""
    if len(power) <= 2:
        return 0.0
    spectra = np.log(power + 1e-4 * power.max(1, keepdims=True))
    peaks = peaks_of(spectra)
    peaks /= np.linalg.norm(peaks, axis=1, keepdims=True) + 1e-9
    return float(np.average((peaks[2:] * peaks[:-2]).sum(1), weights=np.sqrt(loudness[2:] * loudness[:-2])))
