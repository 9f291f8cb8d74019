"""From several channels to one."""

import numpy as np

from emotune.audio.errors import AudioError

SILENT_RATIO = 1e-4
OPPOSITE = -0.7
"""Two microphones in one room do not correlate so: one of them is wired the other way round."""


class Downmix:
    """The mean of the live channels, or one chosen. FFmpeg's own downmix has a gain, and cancels opposite phases."""

    def __init__(self, channel: int | None = None) -> None:
        self.channel = channel
        self.covariance: np.ndarray | float = 0.0
        """Of everything so far, so that the rumble in a pause cannot turn a channel over."""

    def __call__(self, block: np.ndarray) -> np.ndarray:
        """`block` is (channels, samples)."""
        if not np.abs(block).max() < 1e6:
            raise AudioError("it holds samples that are NaN, infinite or huge. Export it again from its source.")
        if len(block) == 1 or self.channel is not None:
            return np.ascontiguousarray(block[self.channel or 0])
        power = np.square(block).mean(1)
        is_live = power >= SILENT_RATIO * power.max()  # a dead channel would halve the level
        live = block[is_live]
        live *= self._polarities(block)[is_live, None]
        return np.ascontiguousarray(live.mean(0))

    def _polarities(self, block: np.ndarray) -> np.ndarray:
        centred = block - block.mean(1, keepdims=True)
        self.covariance = covariance = self.covariance + (centred @ centred.T).astype(float)
        deviations = np.sqrt(covariance.diagonal()) + 1e-30
        correlation = covariance / np.outer(deviations, deviations)
        signs = np.ones(len(block), np.float32)
        for channel in range(1, len(block)):
            likeness = correlation[channel, :channel] * signs[:channel]
            signs[channel] = -1 if likeness[np.abs(likeness).argmax()] < OPPOSITE else 1
        return signs
