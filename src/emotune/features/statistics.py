"""Summaries of contours."""

from collections.abc import Mapping

import numpy as np

PERCENTILES = {"p2": 0.02, "p20": 0.2, "median": 0.5, "p80": 0.8, "p98": 0.98}
LEVEL = ("mean", "std", "skew", *PERCENTILES, "spread", "slope")
CHANGE = ("change_mean", "change_median", "rising_share", "change_skew", "crossing_rate")


def summarise(contours: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> dict[str, dict[str, float]]:
    """Every statistic in `LEVEL` and `CHANGE`, from each contour's times and values.

    All are 0 for a contour of under two points, such as unvoiced pitch.
    """
    found = {name: [0.0] * len(LEVEL + CHANGE) for name in contours}
    if usable := {name: contour for name, contour in contours.items() if len(contour[1]) > 1}:
        columns = _statistics(*zip(*usable.values(), strict=True))
        found |= zip(usable, np.array([columns[name] for name in LEVEL + CHANGE]).T.tolist(), strict=True)
    return {name: dict(zip(LEVEL + CHANGE, row, strict=True)) for name, row in found.items()}


def _statistics(all_times: tuple[np.ndarray, ...], all_values: tuple[np.ndarray, ...]) -> dict[str, np.ndarray]:
    """The contours are laid end to end: they are so short that each call to NumPy costs more than its sums."""
    times, values = np.concatenate(all_times), np.concatenate(all_values, dtype=float)
    counts = np.array([len(own) for own in all_values])
    starts, steps = counts.cumsum() - counts, counts - 1
    lasts = starts + steps

    def total(terms: np.ndarray) -> np.ndarray:
        return np.add.reduceat(terms, starts, dtype=float)

    def ranked(terms: np.ndarray) -> np.ndarray:
        return np.concatenate([np.sort(terms[start : last + 1]) for start, last in zip(starts, lasts, strict=True)])

    def skew(terms: np.ndarray, count: np.ndarray) -> np.ndarray:
        squares = terms * terms
        return total(squares * terms) / count / ((total(squares) / count) ** 1.5 + 1e-18)

    mean = total(values) / counts
    centred, position = values - mean.repeat(counts), times - (total(times) / counts).repeat(counts)
    change, crosses = np.diff(values, append=0), np.append(centred[1:] * centred[:-1] < 0, False)
    change[lasts] = crosses[lasts] = 0  # no step leads from one contour to the next
    places = starts + np.outer(list(PERCENTILES.values()), steps)
    summary = dict(zip(PERCENTILES, np.interp(places, np.arange(len(values)), ranked(values)), strict=True))
    return summary | {
        "mean": mean,
        "std": (total(centred * centred) / counts) ** 0.5,
        "skew": skew(centred, counts),
        "spread": summary["p80"] - summary["p20"],
        "slope": total(position * centred) / total(position * position) * (times[lasts] - times[starts]),
        "change_mean": total(np.abs(change)) / steps,
        "change_median": ranked(np.abs(change))[starts + 1 + steps // 2],
        "rising_share": total(change > 0) / steps,
        "change_skew": skew(change, steps),
        "crossing_rate": total(crosses) / steps,
    }
