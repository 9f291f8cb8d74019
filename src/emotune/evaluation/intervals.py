"""Intervals for a score on new speakers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

RESAMPLES = 2000
MIN_SPEAKERS = 5


class Answers(NamedTuple):
    """Held-out items: their true and predicted classes, and who spoke them."""

    labels: np.ndarray
    predicted: np.ndarray
    speakers: Sequence[str | None]
    twins: np.ndarray | None = None
    """Equal for copies and overlapping spans, which are not independent evidence."""


class Interval(NamedTuple):
    low: float
    high: float
    over: str
    """`speakers` or `clips`."""


def uar_interval(test: Answers, validation: Answers | None = None) -> Interval:
    """`validation` holds out-of-fold answers for training speakers, which show how much speakers differ."""
    resampled, unit = bootstrap_uar(test.labels, (test.labels == test.predicted)[None], test.speakers)
    low, high = np.percentile(resampled[0], [2.5, 97.5]).tolist()
    return Interval(min(low, 0.025 ** (1 / len(test.labels))), high, unit)


def difference_interval(first: Answers, second: Answers) -> Interval:
    """Of the second's UAR less the first's, on the same items."""
    correct = np.array([first.predicted, second.predicted]) == first.labels
    resampled, unit = bootstrap_uar(first.labels, correct, first.speakers)
    low, high = np.percentile(resampled[1] - resampled[0], [2.5, 97.5]).tolist()
    return Interval(low, high, unit)


def bootstrap_uar(labels: np.ndarray, correct: np.ndarray, speakers: Sequence[str | None]) -> tuple[np.ndarray, str]:
    """UAR (systems, resamples) from `correct` (systems, items), on resamples that the systems share, and their unit."""
    if all(speakers) and len(set(speakers)) >= MIN_SPEAKERS:
        unit, unit_of = "speakers", np.unique(np.array(speakers), return_inverse=True)[1]
        copies = members = np.ones(unit_of.max() + 1)
    else:  # clips alike in class and outcome are interchangeable, so a draw of their counts is a draw of clips
        _, unit_of, copies = np.unique(np.vstack([labels, correct]), axis=1, return_inverse=True, return_counts=True)
        unit, members = "clips", copies
    tallies = np.zeros((1 + len(correct), len(copies), labels.max() + 1))
    for tally, values in zip(tallies, [np.ones(len(labels)), *correct], strict=True):
        np.add.at(tally, (unit_of, labels), values / members[unit_of])
    random = np.random.default_rng(0)
    draws = (random.multinomial(int(copies.sum()), copies / copies.sum(), RESAMPLES // 20) for _ in range(20))
    totals = np.concatenate([draw @ tallies for draw in draws], 1)
    return (totals[1:] / totals[0].clip(1e-9)).sum(2) / (totals[0] > 0).sum(1), unit
