"""Table II's descriptors as time series."""

from collections.abc import Sequence

import numpy as np

from emotune.features.feature_set import FeatureSet, Layout
from emotune.features.spectrum import LOG_OFFSETS, LPC_ORDER, MFCC_COUNT, analyse_spectrum, compressed
from emotune.features.voice import analyse_voice
from emotune.settings import Count

VOICE = ("f0", "hnr", "intensity", "jitter_local", "shimmer_local")
GROUPS = dict.fromkeys(("voicing", *VOICE, *LOG_OFFSETS), 1) | {"mfcc": MFCC_COUNT, "lpc": LPC_ORDER}


class Frames(FeatureSet, frozen=True):
    frames_per_step: Count
    """10 ms frames averaged into each step."""

    def layout(self) -> Layout:
        return Layout("sequence", GROUPS)

    def compute(self, inputs: Sequence[np.ndarray], rate: int) -> list[np.ndarray]:
        return [self._series(window, rate) for window in inputs]

    def _series(self, samples: np.ndarray, rate: int) -> np.ndarray:
        voicing, contours = analyse_voice(samples, rate)
        times, raw = analyse_spectrum(samples, rate)
        columns = compressed(raw) | {"voicing": np.interp(times, *voicing)}
        for name in VOICE:  # bridged across unvoiced stretches, which `voicing` marks
            columns[name] = np.interp(times, *contours[name]) if len(contours[name].times) else np.zeros(len(times))
        series = np.column_stack([columns[name] for name in GROUPS])
        starts = np.arange(0, len(series), self.frames_per_step)
        return (np.add.reduceat(series, starts) / np.diff(starts, append=len(series))[:, None]).astype(np.float32)
