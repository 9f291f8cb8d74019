"""The labels that held-out estimates dispute."""

from typing import Any, NamedTuple

import numpy as np

from emotune.tasks.concordance import known_mean
from emotune.tasks.task import Task

# Any model errs. Labels are in doubt when this share of the items, and of the errors, are errors as confident as the
# model's usual right answer.
DOUBTED_ITEMS, DOUBTED_ERRORS = 0.015, 0.25
# In standard deviations of the model's usual error: where a rating is listed, and where it is firmly contradicted.
DISPUTED_ERROR, DOUBTED_ERROR = 2.5, 4.0
DEVIATIONS_PER_MEDIAN = 1.4826


class Suspects(NamedTuple):
    """Items are named by their places among the labels."""

    names: tuple[str, ...]
    rows: list[tuple[int, tuple[Any, ...]]]
    """An item and a cell for each of `names`, the likeliest wrong label first."""
    doubted: np.ndarray
    """Those that are firmly contradicted, if they are more than the model's own errors explain."""


def suspects_of(task: Task, labels: np.ndarray, estimates: np.ndarray) -> Suspects:
    return (_of_classes if task.chooses else _of_ratings)(task.names, labels, estimates)


def _of_classes(classes: tuple[str, ...], labels: np.ndarray, probabilities: np.ndarray) -> Suspects:
    is_label = np.eye(len(classes), dtype=bool)[labels]
    of_label, best = probabilities[is_label], probabilities.argmax(1)
    margins, order = of_label - np.where(is_label, 0, probabilities).max(1), np.argsort(of_label, kind="stable")
    rows = [
        (at, (classes[labels[at]], classes[best[at]], float(of_label[at]), float(probabilities[at, best[at]])))
        for at in order[margins[order] < 0].tolist()
    ]
    usual = np.median(margins[margins > 0]) if (margins > 0).any() else np.inf
    doubted = np.argsort(margins)[: np.sum(-margins > usual)]
    is_many = len(doubted) > max(2, DOUBTED_ITEMS * len(labels), DOUBTED_ERRORS * np.sum(margins <= 0))
    return Suspects(("label", "suggested", "p_label", "p_suggested"), rows, doubted[: len(doubted) * is_many])


def _of_ratings(targets: tuple[str, ...], ratings: np.ndarray, estimates: np.ndarray) -> Suspects:
    """An item is listed once, for the target on which it is furthest off."""
    errors = np.abs(ratings - estimates)
    # The median ignores wrong ratings, but is zero where most items sit at an end of the scale.
    usual = np.maximum(
        DEVIATIONS_PER_MEDIAN * np.ma.median(np.ma.masked_invalid(errors), 0).filled(0), known_mean(errors, 0)
    )
    errors = np.nan_to_num(errors / usual.clip(1e-12))
    worst, order = errors.argmax(1), np.argsort(-errors.max(1), kind="stable")
    rows = [
        (at, (targets[worst[at]], *(float(own[at, worst[at]]) for own in (ratings, estimates, errors))))
        for at in order[: np.sum(errors.max(1) > DISPUTED_ERROR)].tolist()
    ]
    doubted = order[: np.sum(errors.max(1) > DOUBTED_ERROR)]
    is_many = len(doubted) > max(2, DOUBTED_ITEMS * len(ratings), DOUBTED_ERRORS * len(rows))
    return Suspects(("target", "label", "suggested", "deviations"), rows, doubted[: len(doubted) * is_many])
