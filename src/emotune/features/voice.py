"""Pitch, harmonicity, intensity and cycle-to-cycle perturbation, from Praat."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import parselmouth
from parselmouth.praat import call

from emotune.parallel import threads_confined
from emotune.settings import Seconds

HOP: Seconds = 0.01
PITCH_FLOOR, PITCH_CEILING = 65.0, 650.0
SHORTEST: Seconds = 0.1
# The defaults of Praat's voice report.
SHORTEST_PERIOD, LONGEST_PERIOD, MAX_PERIOD_FACTOR, MAX_AMPLITUDE_FACTOR = 0.0001, 0.02, 1.3, 1.6
JITTERS = ("jitter_local", "jitter_absolute", "jitter_rap", "jitter_ppq5", "jitter_ppq11")
SHIMMERS = ("shimmer_local", "shimmer_db", "shimmer_apq5")


class Contour(NamedTuple):
    times: np.ndarray
    values: np.ndarray


def analyse_voice(samples: np.ndarray, rate: int) -> tuple[Contour, dict[str, Contour]]:
    """Voicing (0 or 1) every 10 ms, and contours that hold only the points where each measure is defined."""
    padded = np.zeros(max(len(samples), round(SHORTEST * rate)))
    padded[: len(samples)] = samples
    sound = parselmouth.Sound(padded, rate)
    with threads_confined():
        pitch = sound.to_pitch_ac(HOP, PITCH_FLOOR, max_number_of_candidates=4, pitch_ceiling=PITCH_CEILING)
    track, times = pitch.selected_array, pitch.xs()
    voiced = track["frequency"] > 0
    strength = track["strength"][voiced].clip(1e-6, 1 - 1e-6)
    intensity = sound.to_intensity(100, HOP)
    pulses = call([sound, pitch], "To PointProcess (cc)")
    return Contour(times, voiced.astype(float)), {
        "f0": Contour(times[voiced], 12 * np.log2(track["frequency"][voiced] / 100)),
        "hnr": Contour(times[voiced], 10 * np.log10(strength / (1 - strength))),
        "intensity": Contour(intensity.xs(), intensity.values[0].clip(0)),
        **_jitter(_times(pulses)),
        **_shimmer(_peaks(sound, pulses)),
    }


def _times(pulses: Any) -> np.ndarray:
    try:
        return np.asarray(call(pulses, "To Matrix").values[0])
    except parselmouth.PraatError:  # there are none
        return np.zeros(0)


def _jitter(pulses: np.ndarray) -> dict[str, Contour]:
    periods = np.diff(pulses)
    plausible = (periods >= SHORTEST_PERIOD) & (periods <= LONGEST_PERIOD)
    linked = plausible[1:] & plausible[:-1] & _within(periods, MAX_PERIOD_FACTOR)
    cycles = Contour(pulses[1:], periods)
    mean = periods[plausible].mean() if plausible.any() else 1.0
    return {
        "jitter_local": _perturbation(cycles, linked, 2, mean),
        "jitter_absolute": _perturbation(cycles, linked, 2, 1e-3),
        "jitter_rap": _perturbation(cycles, linked, 3, mean),
        "jitter_ppq5": _perturbation(cycles, linked, 5, mean),
        "jitter_ppq11": _perturbation(cycles, linked, 11, mean),
    }


def _peaks(sound: Any, pulses: Any) -> Contour:
    try:
        tier = call(
            [sound, pulses], "To AmplitudeTier (period)", 0, 0, SHORTEST_PERIOD, LONGEST_PERIOD, MAX_PERIOD_FACTOR
        )
        return Contour(*call(call(tier, "Down to TableOfReal"), "To Matrix").values.T.copy())
    except parselmouth.PraatError:  # too few pulses
        return Contour(np.zeros(0), np.zeros(0))


def _shimmer(peaks: Contour) -> dict[str, Contour]:
    linked = (np.diff(peaks.times) <= LONGEST_PERIOD) & _within(peaks.values, MAX_AMPLITUDE_FACTOR)
    mean = peaks.values.mean() if len(peaks.values) else 1.0
    return {
        "shimmer_local": _perturbation(peaks, linked, 2, mean),
        "shimmer_db": _perturbation(Contour(peaks.times, 20 * np.log10(peaks.values)), linked, 2, 1.0),
        "shimmer_apq5": _perturbation(peaks, linked, 5, mean),
    }


def _within(values: np.ndarray, factor: float) -> np.ndarray:
    return (values[1:] <= factor * values[:-1]) & (values[:-1] <= factor * values[1:])


def _perturbation(cycles: Contour, linked: np.ndarray, span: int, unit: float) -> Contour:
    """Each cycle's distance from the last one (`span` 2), or from the mean of the `span` cycles around it."""
    if len(cycles.values) < span:
        return Contour(np.zeros(0), np.zeros(0))
    difference, links = _kernels(span)
    unbroken = np.correlate(linked, links) == span - 1
    distance = np.abs(np.correlate(cycles.values, difference)) / unit
    return Contour(cycles.times[span // 2 :][: len(distance)][unbroken], distance[unbroken])


@cache
def _kernels(span: int) -> tuple[np.ndarray, np.ndarray]:
    return np.array([1.0, -1.0]) if span == 2 else np.eye(span)[span // 2] - 1 / span, np.ones(span - 1)
