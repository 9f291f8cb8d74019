"""95% intervals for the scores of ratings on new speakers: a jackknife over speakers, with Student's t.

Few speakers measure their own spread badly. So other speakers, such as those of validation, are pooled in, and the
result is never narrower than that of a jackknife over items.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from emotune.dataset.twins import connected
from emotune.evaluation.intervals import Answers, Interval, unit_of
from emotune.tasks.concordance import RatingScores, known_mean, summands

Statistic = Callable[[np.ndarray], np.ndarray]
"""From the sums of some items' `summands`, for any number of such sets at once."""

NEARLY_ONE, NEARLY_ZERO = 1 - 1e-6, 1e-12
# Onto a scale on which the score is about normal, and back. Fisher's z serves the correlations.
_SCALES: dict[str, tuple[Statistic, Statistic]] = {
    "ccc": (lambda score: np.arctanh(NEARLY_ONE * score), np.tanh),
    "r": (lambda score: np.arctanh(NEARLY_ONE * score), np.tanh),
    "mae": (lambda score: np.log(score.clip(NEARLY_ZERO)), np.exp),
}


class _Spread(NamedTuple):
    variance: float
    groups: float
    """As many of equal size would weigh the same."""


def rating_interval(test: Answers, others: Answers | None = None, score: str = "ccc") -> Interval:
    """Of the mean over the targets."""
    forth, back = _SCALES[score]

    def statistic(sums: np.ndarray) -> np.ndarray:
        return forth(known_mean(getattr(RatingScores.from_sums(sums), score)))

    terms = summands(test.labels, test.predicted)
    pooled_in = others and _by_speaker(statistic, summands(others.labels, others.predicted), others)
    centre, margin = statistic(terms.sum(0)), _margin(statistic, terms, test, pooled_in)
    return Interval(float(back(centre - margin)), float(back(centre + margin)), unit_of(test))


def ccc_difference_interval(first: Answers, second: Answers) -> Interval:
    """Of the second's mean CCC less the first's, on the same items."""

    def statistic(sums: np.ndarray) -> np.ndarray:
        return np.diff(known_mean(RatingScores.from_sums(sums).ccc))[..., 0]

    terms = np.stack([summands(own.labels, own.predicted) for own in (first, second)], 1)
    gain, margin = float(statistic(terms.sum(0))), _margin(statistic, terms, first, None)
    return Interval(max(gain - margin, -2), min(gain + margin, 2), unit_of(first))


def _margin(statistic: Statistic, terms: np.ndarray, test: Answers, others: _Spread | None) -> float:
    from scipy.special import stdtrit

    items, speakers = _jackknife(statistic, terms, _twins(test)), _by_speaker(statistic, terms, test)
    spreads = [own for own in (speakers, others) if own and own.groups > 1]
    if not spreads:
        spreads, speakers = [items], items
    degrees = [own.groups - 1 + NEARLY_ZERO for own in spreads]
    of_one = np.average([own.variance * own.groups for own in spreads], weights=degrees)
    return float(stdtrit(max(sum(degrees), 1), 0.975) * np.sqrt(max(of_one / speakers.groups, items.variance)))


def _twins(answers: Answers) -> np.ndarray:
    return np.arange(len(answers.labels)) if answers.twins is None else answers.twins


def _by_speaker(statistic: Statistic, terms: np.ndarray, answers: Answers) -> _Spread:
    return _jackknife(statistic, terms, connected(answers.speakers, _twins(answers).tolist()))


def _jackknife(statistic: Statistic, terms: np.ndarray, groups: np.ndarray) -> _Spread:
    is_rated = terms.reshape(len(terms), -1).any(1)
    _, group_of, sizes = np.unique(groups[is_rated], return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return _Spread(0, 1)
    sums = np.zeros((len(sizes), *terms.shape[1:]))
    np.add.at(sums, group_of, terms[is_rated])
    without = statistic(sums.sum(0) - sums)
    return _Spread(float(without.var() * (len(sizes) - 1)), float(sizes.sum() ** 2 / np.square(sizes).sum()))
