"""The 204 values of the paper's Table II. It gives each family's count; the statistics are this project's."""

from collections.abc import Iterable, Sequence

import numpy as np

from emotune.features.feature_set import FeatureSet, Layout
from emotune.features.spectrum import LPC_ORDER, MFCC_COUNT, analyse_spectrum, compressed
from emotune.features.statistics import CHANGE, LEVEL, summarise
from emotune.features.voice import HOP, JITTERS, SHIMMERS, Contour, analyse_voice

FULL = (*LEVEL, *CHANGE)
PERTURBATION = ("mean", "std", "p20", "p80", "change_mean", "slope")
BY_VOICING = tuple(f"{part}_{name}" for part in ("voiced", "unvoiced") for name in ("mean", "std", "change_mean"))


def _named(contours: Iterable[str], statistics: Sequence[str]) -> list[str]:
    return [f"{contour}.{statistic}" for contour in contours for statistic in statistics]


def _coefficients(family: str, count: int, statistics: Sequence[str]) -> list[str]:
    return [f"{family}{number}.{statistic}" for statistic in statistics for number in range(count)]


FAMILIES = {
    "f0": _named(["f0"], [*FULL[:13], "voiced_share", "onset_rate"]),
    "hnr": _named(["hnr"], FULL),
    "intensity": _named(["intensity"], [*FULL[:14], "log_duration"]),
    "jitter": _named(JITTERS, PERTURBATION),
    "lpc": _coefficients("lpc", LPC_ORDER, ["mean", "std"]),
    "loudness": _named(["loudness"], FULL),
    "mfcc": _coefficients("mfcc", MFCC_COUNT, ["mean", "change_mean"]),
    "rms": _named(["rms"], BY_VOICING),
    "shimmer": _named(SHIMMERS, PERTURBATION[:5]),
    "centroid": _named(["centroid"], BY_VOICING),
    "flux": _named(["flux"], BY_VOICING),
    "rolloff": _named(["rolloff"], BY_VOICING),
    "variability": _named(["variability"], BY_VOICING),
    "zcr": _named(["zcr"], FULL),
}
NAMES = [name for names in FAMILIES.values() for name in names]
_PARTS = {name: name.split(".") for name in NAMES}


class Acoustic204(FeatureSet, frozen=True):
    def layout(self) -> Layout:
        return Layout("vector", {family: len(names) for family, names in FAMILIES.items()})

    def names(self) -> list[str]:
        return list(NAMES)

    def compute(self, inputs: Sequence[np.ndarray], rate: int) -> list[np.ndarray]:
        return [np.array([list(named_values(window, rate).values())], np.float32) for window in inputs]


def named_values(samples: np.ndarray, rate: int) -> dict[str, float]:
    voicing, contours = analyse_voice(samples, rate)
    times, raw = analyse_spectrum(samples, rate)
    frames = compressed(raw)
    voiced = np.interp(times, *voicing) > 0.5
    contours["loudness"] = Contour(times, raw["loudness"].astype(float) / raw["loudness"].mean())
    contours["zcr"] = Contour(times[voiced], frames["zcr"][voiced])
    summaries = summarise(contours)
    summaries["f0"] |= {"voiced_share": voiced.mean(), "onset_rate": np.mean(voiced[1:] > voiced[:-1]) / HOP}
    summaries["intensity"]["log_duration"] = np.log(len(samples) / rate)
    summaries |= _by_voicing(
        {name: frames[name] for name in ("rms", "centroid", "flux", "rolloff", "variability")}, voiced
    )
    for family in ("lpc", "mfcc"):
        series = frames[family]
        columns = zip(series.mean(0), series.std(0), np.abs(series[2:] - series[:-2]).mean(0), strict=True)
        for number, (mean, std, change) in enumerate(columns):
            summaries[f"{family}{number}"] = {"mean": mean, "std": std, "change_mean": change}
    return {name: float(summaries[contour][statistic]) for name, (contour, statistic) in _PARTS.items()}


def _by_voicing(contours: dict[str, np.ndarray], voiced: np.ndarray) -> dict[str, dict[str, float]]:
    series = np.stack(list(contours.values()), 1)
    change = np.abs(np.diff(series, axis=0, prepend=series[:1]))
    rows = []
    for part in (voiced, ~voiced):
        chosen = part if part.sum() > 2 else slice(None)  # a clip that is all one or the other stands in for both
        own = series[chosen]
        rows += [own.mean(0), own.std(0), change[chosen].mean(0)]
    return {
        name: dict(zip(BY_VOICING, column, strict=True))
        for name, column in zip(contours, np.array(rows).T, strict=True)
    }
