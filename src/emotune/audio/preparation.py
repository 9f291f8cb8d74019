"""From decoded samples to the windows that features are computed on, alike in training and prediction."""

import math
from typing import Annotated

import numpy as np
from msgspec import Meta

from emotune.audio.errors import MAX_RATE, AudioError
from emotune.settings import NonNegative, Positive, Seconds, Settings

FRAME: Seconds = 0.01
SILENCE_DB = -75.0
# Sound this faint whose level hardly moves is a room or a microphone, not a voice.
FAINT_DB, STEADY_DB = -50.0, 6.0
NORMAL_LEVEL_DB = -23.0
ACTIVE_RANGE_DB = 25.0


class AudioSettings(Settings, frozen=True):
    rate: Annotated[int, Meta(ge=8000, le=MAX_RATE)]
    window_seconds: Annotated[float, Meta(ge=0.2, le=30)]
    min_seconds: Positive
    trim_db: Positive | None
    """Ends this far below the loudest frame are cut."""
    normalize: bool
    """Bring every clip to one level, which makes the model deaf to microphone gain."""
    trim_margin: NonNegative = 0.0
    """Seconds spared at each end. A word's faint consonants and closures lie there."""

    def trimmed(self, samples: np.ndarray) -> np.ndarray:
        """The clip less its silent ends. Raises `AudioError` when nothing usable is left."""
        self._check_length(samples, "it lasts")
        levels = frame_levels(samples, self.rate)
        if is_silent(levels):
            raise AudioError("it is silent. Remove it or record it again.", "no_speech")
        if self.trim_db is not None:
            loud = np.flatnonzero(levels > levels.max() - self.trim_db)
            size, margin = round(FRAME * self.rate), round(self.trim_margin * self.rate)
            start, end = loud[0] * size, (loud[-1] + 1) * size
            self._check_length(samples[start:end], "without its silence it lasts")
            samples = samples[max(0, start - margin) : end + margin]
        return samples

    def windows(self, trimmed: np.ndarray) -> list[np.ndarray]:
        """Equal parts of at most `window_seconds`: nothing is dropped and no window is a stub."""
        if self.normalize:
            trimmed = trimmed * np.float32(10 ** ((NORMAL_LEVEL_DB - active_level(trimmed, self.rate)) / 20))
        return np.array_split(trimmed, math.ceil(len(trimmed) / (self.window_seconds * self.rate)))

    def _check_length(self, samples: np.ndarray, subject: str) -> None:
        if len(samples) < self.min_seconds * self.rate:
            raise AudioError(
                f"{subject} {1000 * len(samples) / self.rate:.0f} ms, too short to analyse "
                f"(audio.min_seconds={self.min_seconds:g}). Remove it or record it again.",
                "too_short",
            )


def frame_levels(samples: np.ndarray, rate: int) -> np.ndarray:
    """dB re full scale of each 10 ms, ignoring any DC offset."""
    size = min(round(FRAME * rate), len(samples))
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    return 10 * np.log10(frames.var(1) + 1e-12)


def is_silent(levels: np.ndarray) -> bool:
    return bool(levels.max() < SILENCE_DB or (levels.max() < FAINT_DB and is_steady(levels)))


def is_steady(levels: np.ndarray) -> bool:
    """Hiss, hum or a tone: the level of speech moves far more."""
    return bool(len(levels) >= 20 and levels.max() - np.percentile(levels, 10) < STEADY_DB)


def active_level(samples: np.ndarray, rate: int) -> float:
    """dB re full scale of the speech, leaving out pauses."""
    levels = frame_levels(samples, rate)
    return float(10 * np.log10(np.mean(10 ** (levels[levels > levels.max() - ACTIVE_RANGE_DB] / 10))))


def bandwidth(samples: np.ndarray, rate: int) -> float:
    """The highest frequency, in Hz, within 60 dB of the long-term spectrum's peak."""
    size = 256
    frames = np.pad(samples, (0, -len(samples) % size)).reshape(-1, size)
    power = np.square(np.abs(np.fft.rfft(frames * np.blackman(size).astype(np.float32)))).mean(0)[1:]
    return float((np.flatnonzero(power >= power.max() * 1e-6)[-1] + 1) * rate / size)
