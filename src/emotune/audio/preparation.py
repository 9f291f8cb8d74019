"""From decoded samples to the windows that features are computed on, alike in training and prediction."""

import math
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from emotune.audio.backgrounds import masked
from emotune.audio.errors import MAX_RATE, AudioError
from emotune.audio.foreground import foreground_levels
from emotune.audio.levels import FRAME, frame_levels, is_silent, levelled
from emotune.audio.speech import Detection
from emotune.settings import NonNegative, Positive, Settings

DIGITAL_SILENCE_DB = -90.0


class AudioSettings(Settings, frozen=True):
    rate: Annotated[int, Meta(ge=8000, le=MAX_RATE)]
    window_seconds: Annotated[float, Meta(ge=0.2, le=30)]
    min_seconds: Positive
    detector: Literal["trim", "check", "none"]
    """What the speech detector does: find the speech, only refuse sound that holds none, or nothing."""
    trim_db: Positive | None
    """Ends this far below the loudest frame are cut. None cuts nothing."""
    trim_margin: NonNegative
    """Seconds spared at each end. A word's faint consonants and closures lie there."""
    normalize: bool
    """Bring every clip to one level, which makes the model deaf to microphone gain."""
    mask_db: NonNegative | None
    """Pink noise is laid this far below the speech, so that the features never depend on anything fainter."""

    def trimmed(self, samples: np.ndarray) -> np.ndarray:
        return samples[self.span(samples)]

    def span(self, samples: np.ndarray) -> slice:
        """The clip less the ends that hold no speech. Raises `AudioError` when nothing usable is left."""
        self._check_length(samples, "it lasts")
        levels = frame_levels(samples, self.rate)
        if levels.max() < DIGITAL_SILENCE_DB if self.detector == "trim" else is_silent(levels):
            raise AudioError("it is silent. Remove it or record it again.", "no_speech")
        detection = None if self.detector == "none" else Detection.of(samples, self.rate)
        if detection and not detection.has_speech():
            raise AudioError(
                "no speech was found in it. Remove it, or keep such sounds with audio.detector=none.", "no_speech"
            )
        if self.trim_db is None:
            return slice(0, len(samples))
        if detection and self.detector == "trim":
            levels = foreground_levels(levels, *detection.extent())
        loud = np.flatnonzero(levels > levels.max() - self.trim_db)
        size, margin = round(FRAME * self.rate), round(self.trim_margin * self.rate)
        start, end = loud[0] * size, (loud[-1] + 1) * size
        self._check_length(samples[start:end], "without its silence it lasts")
        return slice(max(0, int(start) - margin), int(end) + margin)

    def windows(self, trimmed: np.ndarray) -> list[np.ndarray]:
        """Equal parts of at most `window_seconds`: nothing is dropped and no window is a stub."""
        trimmed = levelled(trimmed, self.rate) if self.normalize else trimmed
        trimmed = trimmed if self.mask_db is None else masked(trimmed, self.rate, self.mask_db)
        return np.array_split(trimmed, math.ceil(len(trimmed) / (self.window_seconds * self.rate)))

    def _check_length(self, samples: np.ndarray, subject: str) -> None:
        if len(samples) < self.min_seconds * self.rate:
            raise AudioError(
                f"{subject} {1000 * len(samples) / self.rate:.0f} ms, too short to analyse "
                f"(audio.min_seconds={self.min_seconds:g}). Remove it or record it again.",
                "too_short",
            )
