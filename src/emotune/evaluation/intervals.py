"""95% intervals for a score on new speakers.

UAR is a weighted mean over items. Its variance has a part from the items, which follows from their outcomes, and a
part from the speakers, which is measured on them. Few speakers measure it badly, so the validation speakers and a
typical corpus's value are pooled in, and Student's t allows for the doubt that is left.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from emotune.dataset.twins import connected

# In a typical corpus, the correlation between the outcomes of two items of one speaker, and what it gains when they are
# of one class too. This counts for as much as having measured so many speakers.
OF_SPEAKER, OF_SPEAKER_AND_CLASS, TYPICAL_WEIGHT = 0.02, 0.12, 4.0
# Two models tend to find the same speakers hard, so their difference varies less.
TYPICAL_OF_DIFFERENCES = 0.6
ROUNDING = 1e-6


class Answers(NamedTuple):
    """Held-out items: their true and predicted classes or ratings, and who spoke them."""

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


class _Variance(NamedTuple):
    """Of a mean over classes."""

    items: float
    speakers: float
    """What speakers would add in a typical corpus."""
    measured: float
    """How many times that they seem to add here."""
    degrees: float
    """Of freedom, in that measure."""

    def share(self, factor: float) -> float:
        return factor * self.speakers / (self.items + factor * self.speakers)


def uar_interval(test: Answers, validation: Answers | None = None) -> Interval:
    """`validation` holds out-of-fold answers for training speakers, which show how much speakers differ."""
    uar, spread, variance = _of_uar(test)
    variances, shift = [variance], 0.0
    if validation:
        other_uar, _, other = _of_uar(validation)
        shift = _shift_by_untested_classes(test, validation)
        variances += [other, _of_gap(uar + shift - other_uar, variance, other)]
    total, quantile = _pooled(variances, 1)
    # Agresti and Coull's interval, for the number of independent items that would give this variance.
    count = spread / total + quantile**2
    centre = 0.5 + (uar - 0.5) * (1 - quantile**2 / count)
    margin = quantile * np.sqrt(centre * (1 - centre) / count)
    return _interval(centre - margin + min(shift, 0), centre + margin + max(shift, 0), 0, test)


def difference_interval(first: Answers, second: Answers) -> Interval:
    """Of the second's UAR less the first's, on the same items."""
    gains = (second.predicted == second.labels).astype(float) - (first.predicted == first.labels)
    gain, classes = _class_means(gains, first).mean(), len(np.unique(first.labels))
    # One more gain and one more loss, shared among the classes, since runs that agree so far may yet differ.
    variance = _variance(gains, first, _class_means((gains - gain) ** 2, first, 1 / classes, 1))
    total, quantile = _pooled([variance], TYPICAL_OF_DIFFERENCES)
    return _interval(gain - quantile * np.sqrt(total), gain + quantile * np.sqrt(total), -1, first)


def _interval(low: float, high: float, least: float, answers: Answers) -> Interval:
    return Interval(float(max(low, least)), float(min(high, 1)), unit_of(answers))


def unit_of(answers: Answers) -> str:
    return "speakers" if all(answers.speakers) else "clips"


def _shift_by_untested_classes(test: Answers, validation: Answers) -> float:
    """New speakers may have the classes that the test lacks, which may be easier or harder."""
    recalls = _class_means(validation.labels == validation.predicted, validation)
    is_tested = np.isin(np.unique(validation.labels), test.labels)
    return float(recalls.mean() - recalls[is_tested].mean()) if is_tested.any() else 0


def _class_means(values: np.ndarray, answers: Answers, added: float = 0, at: float = 0) -> np.ndarray:
    """For the classes that occur, each with twice `added` more values of `at`."""
    counts = np.bincount(answers.labels)
    return (np.bincount(answers.labels, values) + 2 * added * at)[counts > 0] / (counts[counts > 0] + 2 * added)


def _of_uar(answers: Answers) -> tuple[float, float, _Variance]:
    """The UAR, the variance of one item's outcome, and that of their mean.

    For the variances each class gets one more hit and one more miss, since a rare one with no miss yet is in doubt.
    """
    hits = answers.labels == answers.predicted
    uar, recalls = _class_means(hits, answers).mean(), _class_means(hits, answers, 1, 0.5)
    spread = recalls.mean() * (1 - recalls.mean())
    rescaled = hits * np.sqrt(spread / (uar * (1 - uar) or 1))  # so that the speakers' residuals are on that scale too
    return uar, spread, _variance(rescaled, answers, recalls * (1 - recalls))


def _of_gap(gap: float, test: _Variance, validation: _Variance) -> _Variance:
    """A lone test speaker's gap from the others is one more measure. With many, a gap lies in the data."""
    items, speakers = test.items + validation.items, test.speakers + validation.speakers
    return _Variance(items, speakers, (gap**2 - items) / speakers if speakers else 0, 1 / (1 + test.degrees) ** 2)


def _variance(values: np.ndarray, answers: Answers, of_class: np.ndarray) -> _Variance:
    """`of_class` is the variance of one item's value, in each class that occurs."""
    _, labels, counts = np.unique(answers.labels, return_inverse=True, return_counts=True)
    twins = np.arange(len(labels)) if answers.twins is None else np.unique(answers.twins, return_inverse=True)[1]
    speakers = connected(answers.speakers, twins.tolist())
    cells = np.unique(speakers * len(counts) + labels, return_inverse=True)[1]

    def by_speaker(parts: np.ndarray, deviations: np.ndarray) -> np.ndarray:
        """The variance of each speaker's sum, if the items of each part had one outcome."""
        return np.bincount(speakers, deviations * np.bincount(parts, deviations)[parts])

    def expected(deviations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        alone, with_speaker, with_cell = (by_speaker(parts, deviations) for parts in (twins, speakers, cells))
        return alone, OF_SPEAKER * (with_speaker - alone) + OF_SPEAKER_AND_CLASS * (with_cell - alone).clip(0)

    weights = 1 / (len(counts) * counts[labels])
    deviations = weights * np.sqrt(of_class[labels])
    # Residuals are smaller than errors, since each speaker pulls the class's mean his or her way.
    alone, added = expected(deviations * np.sqrt(1 - np.bincount(cells)[cells] / counts[labels]))
    residuals = np.bincount(speakers, weights * (values - _class_means(values, answers)[labels]))
    measured = degrees = 0.0
    if added.sum() > ROUNDING * alone.sum():
        measured = (np.square(residuals).sum() - alone.sum()) / added.sum()
        degrees = max((alone + added).sum() ** 2 / np.square(alone + added).sum() - 1, 0)
    items, typical = (float(part.sum()) for part in expected(deviations))
    return _Variance(items, typical if typical > ROUNDING * items else 0, measured, degrees)


def _pooled(variances: Sequence[_Variance], typical: float) -> tuple[float, float]:
    """The first's total variance and its 97.5% quantile, with the speakers' part measured on all (Satterthwaite)."""
    from scipy.special import stdtrit

    weights = np.array([own.degrees * own.share(max(own.measured, typical)) ** 2 for own in variances])
    measured = weights @ [own.measured for own in variances] / max(weights.sum(), 1e-12)
    # Speakers who seem alike may do so by chance, so the typical value only ever widens the interval.
    shrunk = np.average([max(measured, 0), typical], weights=[weights.sum(), TYPICAL_WEIGHT])
    test, factor = variances[0], max(measured, shrunk)
    degrees = (weights.sum() + TYPICAL_WEIGHT) / max(test.share(factor) ** 2, 1e-12)
    return test.items + factor * test.speakers, float(stdtrit(degrees, 0.975))
