"""`audio.speech` for a graph, around the detector's own network. A test holds the two forms together."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from emotune.audio import speech as plain
from emotune.audio.silero import CONTEXT, HOP, RATE, decoded, encoded
from emotune.inference.graph.levels import bounds, interpolated, levelled, variances
from emotune.inference.graph.operators import at_least, padded, power_spectrum, size_of, up_to
from emotune.inference.graph.resampling import resampled


class Detection(NamedTuple):
    samples: Tensor
    probabilities: Tensor

    @classmethod
    def of(cls, samples: Tensor, rate: int) -> "Detection":
        heard = levelled(resampled(at_least(samples - samples.mean(), round(plain.STEP * rate)), rate, RATE), RATE)
        longer = padded(heard, 0, -size_of(heard) % HOP + (plain.LAG + 1) * HOP)
        probabilities, is_loud = _probabilities(longer), variances(longer, HOP) > plain.LOUD_POWER
        for speed in plain.SLOWER:
            is_needed = ((is_loud & (probabilities < 0.5)).sum() >= plain.SYLLABLE_FRAMES).long()
            # A pass that is not needed hears one frame, and its answer is not used.
            slowed = resampled(longer[: HOP + is_needed * size_of(longer)], round(speed * RATE), RATE)
            again = interpolated(_probabilities(slowed), up_to(size_of(probabilities)) / speed)
            probabilities = torch.maximum(probabilities, again * is_needed)
        return cls(heard, probabilities)

    def has_speech(self) -> Tensor:
        count = size_of(self.probabilities) - plain.LAG - 1
        frames = padded(self.samples, HOP // 2, 2 * HOP).unfold(0, 2 * HOP, HOP)[:count]
        power = power_spectrum(frames * torch.from_numpy(np.hanning(2 * HOP)).float(), bins=plain.VOICE_BINS) + 1e-20
        loudness = power.sum(1).sqrt()
        mean = _average(torch.maximum(self.probabilities[:count], self.probabilities[plain.LAG : -1]), loudness)
        tonality = torch.where(count > 2, _tonality(power, loudness), 0.0)
        return (
            ((self.probabilities > plain.CERTAIN).sum() >= plain.CERTAIN_FRAMES)
            | (mean > plain.LEAST_MEAN + plain.PER_TONALITY * tonality)
            | ((size_of(self.samples) < plain.TOO_BRIEF * RATE) & (tonality < plain.HELD_NOTE))
        )

    def extent(self) -> tuple[Tensor, Tensor]:
        active = (self.probabilities >= self.probabilities.max() / 2).nonzero()[:, 0]
        pauses = (active[1:] - active[:-1] > plain.PAUSE / plain.STEP).long()
        runs = padded(pauses, 1, 0).cumsum(0)
        weights = (runs == up_to(runs.max() + 1)[:, None]).float() @ self.probabilities[active]
        first, last = bounds(weights[runs] >= (weights.max() / 2).clamp(max=plain.SYLLABLE_FRAMES))
        return active[first] * plain.STEP - plain.BEFORE, (active[last - 1] + 1) * plain.STEP + plain.AFTER


def _probabilities(samples: Tensor) -> Tensor:
    return decoded(encoded(padded(samples, CONTEXT, -size_of(samples) % HOP).unfold(0, CONTEXT + HOP, HOP)))


def _tonality(power: Tensor, loudness: Tensor) -> Tensor:
    spectra = (power + 1e-4 * power.amax(1, keepdim=True)).log()
    peaks = spectra @ torch.from_numpy(plain.peaks_of(np.eye(int(power.shape[1]), dtype=np.float32)))
    peaks = peaks / (peaks.square().sum(1, keepdim=True).sqrt() + 1e-9)
    return _average((peaks[2:] * peaks[:-2]).sum(1), (loudness[2:] * loudness[:-2]).sqrt())


def _average(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum()
