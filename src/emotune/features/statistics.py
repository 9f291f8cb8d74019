"""Summaries of a contour."""

import numpy as np

PERCENTILES = {"p2": 0.02, "p20": 0.2, "median": 0.5, "p80": 0.8, "p98": 0.98}
LEVEL = ("mean", "std", "skew", *PERCENTILES, "spread", "slope")
CHANGE = ("change_mean", "change_median", "rising_share", "change_skew", "crossing_rate")


def summarise(times: np.ndarray, values: np.ndarray) -> dict[str, float]:
    """Every statistic in `LEVEL` and `CHANGE`. All are 0 for a contour of under two points, such as unvoiced pitch."""
    count = len(values)
    if count < 2:
        return dict.fromkeys((*LEVEL, *CHANGE), 0.0)
    mean = values.sum() / count
    centred, change = values - mean, values[1:] - values[:-1]
    ranks = np.interp([share * (count - 1) for share in PERCENTILES.values()], np.arange(count), np.sort(values))
    summary = dict(zip(PERCENTILES, ranks.tolist(), strict=True))
    position = (times - times.sum() / count) / (times[-1] - times[0])
    sizes = np.sort(np.abs(change))
    return summary | {
        "mean": mean,
        "std": (centred @ centred / count) ** 0.5,
        "skew": _skew(centred),
        "spread": summary["p80"] - summary["p20"],
        "slope": position @ centred / (position @ position),
        "change_mean": sizes.sum() / len(sizes),
        "change_median": sizes[len(sizes) // 2],
        "rising_share": np.count_nonzero(change > 0) / len(change),
        "change_skew": _skew(change),
        "crossing_rate": np.count_nonzero(centred[1:] * centred[:-1] < 0) / len(change),
    }


def _skew(centred: np.ndarray) -> float:
    squares = centred * centred
    return float(squares @ centred / len(centred) / ((squares.sum() / len(centred)) ** 1.5 + 1e-18))
