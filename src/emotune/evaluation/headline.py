"""The one score by which runs are ranked: UAR for classes, and the mean CCC for ratings."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from emotune.evaluation.intervals import Answers, Interval, difference_interval, uar_interval
from emotune.evaluation.rating_intervals import ccc_difference_interval, rating_interval
from emotune.tasks.concordance import ccc
from emotune.tasks.scores import uar


class Gain(NamedTuple):
    value: float
    low: float
    high: float
    over: str


class Headline(NamedTuple):
    name: str
    of: Callable[[np.ndarray, np.ndarray], float]
    """From labels and predictions."""
    interval: Callable[[Answers, Answers | None], Interval]
    difference_interval: Callable[[Answers, Answers], Interval]


UAR = Headline("uar", uar, uar_interval, difference_interval)
CCC = Headline("ccc", ccc, rating_interval, ccc_difference_interval)


def headline_of(answers: Answers) -> Headline:
    return UAR if answers.labels.ndim == 1 else CCC


def headline_score(answers: Answers) -> float:
    return headline_of(answers).of(answers.labels, answers.predicted)


def paired_gain(first: Answers, second: Answers) -> Gain:
    """The second's headline less the first's on the same items, with its 95% interval."""
    gain = headline_score(second) - headline_score(first)
    return Gain(gain, *headline_of(first).difference_interval(first, second))
