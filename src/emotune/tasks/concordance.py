"""The scores of ratings, from sums that can be added up by speaker. Ratings are (items, targets), NaN for a gap."""

from typing import NamedTuple

import numpy as np

# Of a scale's own variance. Less than this is what rounding leaves of a constant.
NO_SPREAD = 1e-10


class RatingScores(NamedTuple):
    """Each has a last dimension of targets, and is NaN for a target that no item has."""

    ccc: np.ndarray
    """Lin's concordance correlation coefficient: r, less a penalty for any difference in mean or in spread."""
    r: np.ndarray
    mae: np.ndarray

    @classmethod
    def of(cls, ratings: np.ndarray, estimates: np.ndarray) -> "RatingScores":
        return cls.from_sums(summands(ratings, estimates).sum(0))

    @classmethod
    def from_sums(cls, sums: np.ndarray) -> "RatingScores":
        """`sums` is (..., 7, targets)."""
        count, *totals = np.moveaxis(sums, -2, 0)
        x, y, xx, yy, xy, error = totals / np.where(count > 0.5, count, np.nan)
        of_x, of_y, covariance, least = xx - x**2, yy - y**2, xy - x * y, NO_SPREAD * (xx + yy) + 1e-100
        covariance = covariance * (np.minimum(of_x, of_y) > least)
        r = covariance / np.sqrt(np.maximum(of_x, least) * np.maximum(of_y, least))
        return cls(2 * covariance / np.maximum(of_x + of_y + (x - y) ** 2, least), r.clip(-1, 1), error)


def summands(ratings: np.ndarray, estimates: np.ndarray) -> np.ndarray:
    """(items, 7, targets)"""
    centre = known_mean(ratings, 0)  # so that a scale far from zero loses no digits
    x, y = ratings - centre, estimates - centre
    terms = np.stack([np.ones_like(x), x, y, x * x, y * y, x * y, np.abs(x - y)], 1)
    return np.where(np.isnan(ratings)[:, None], 0, terms)


def known_mean(values: np.ndarray, axis: int = -1) -> np.ndarray:
    """Of those that are not NaN, and zero where all are."""
    return np.nansum(values, axis) / np.isfinite(values).sum(axis).clip(1)


def known_deviation(values: np.ndarray) -> np.ndarray:
    """Of each column."""
    return np.sqrt(known_mean((values - known_mean(values, 0)) ** 2, 0))


def explained_share(ratings: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Of each target's variance, what lies between the groups beyond chance (the adjusted R squared)."""
    shares = np.zeros(ratings.shape[1])
    for target, column in enumerate(ratings.T):
        known = column[is_known := ~np.isnan(column)]
        _, group_of, sizes = np.unique(groups[is_known], return_inverse=True, return_counts=True)
        if len(known) > len(sizes) and np.ptp(known):
            within = np.square(known - (np.bincount(group_of, known) / sizes)[group_of]).sum()
            shares[target] = 1 - within / (len(known) - len(sizes)) / known.var(ddof=1)
    return shares


def ccc(ratings: np.ndarray, estimates: np.ndarray) -> float:
    """The mean over the targets."""
    return float(known_mean(RatingScores.of(ratings, estimates).ccc))
