"""How far raters agree, and how a model does beside one of them.

Each vote on a test item is judged against the item's other votes, and so is the model's answer. Both are then held to
the same standard, which neither has seen.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from emotune.corpora.votes import leaders
from emotune.dataset.dataset import Dataset
from emotune.tasks.concordance import ccc
from emotune.tasks.scores import uar


def nominal_alpha(votes: Sequence[Sequence[Hashable]]) -> float | None:
    """Krippendorff's alpha for classes, from each item's votes. None where nobody could disagree."""

    def unlike_pairs(own: Sequence[Hashable]) -> int:
        return len(own) ** 2 - sum(count**2 for count in Counter(own).values())

    return _alpha(votes, unlike_pairs)


def interval_alpha(votes: Sequence[Sequence[float]]) -> float | None:
    """The same for ratings, between which a disagreement is the squared difference."""
    return _alpha(votes, lambda own: 2 * len(own) ** 2 * float(np.var(np.subtract(own, own[0]))))


def _alpha(votes: Sequence[Sequence[Any]], disagreement: Callable[[Sequence[Any]], float]) -> float | None:
    """`disagreement` is summed over all ordered pairs of some votes."""
    paired = [own for own in votes if len(own) > 1]
    if not (every := [vote for own in paired for vote in own]) or not (expected := disagreement(every)):
        return None
    return 1 - (len(every) - 1) * sum(disagreement(own) / (len(own) - 1) for own in paired) / expected


def class_votes(dataset: Dataset) -> list[list[str]]:
    return [dataset.settings.scenario.votes_of(item) for item in dataset.items]


def rating_votes(dataset: Dataset, target: int) -> list[list[float]]:
    return [[given for vote in item.votes if (given := vote.ratings[target]) is not None] for item in dataset.items]


def agreement(dataset: Dataset) -> dict[str, float]:
    """Alpha for the label, or for each target, that raters judged."""
    if dataset.task.chooses:
        alphas = {"label": nominal_alpha(class_votes(dataset))}
    else:
        alphas = {name: interval_alpha(rating_votes(dataset, place)) for place, name in enumerate(dataset.task.names)}
    return {name: alpha for name, alpha in alphas.items() if alpha is not None}


def class_raters(dataset: Dataset, items: np.ndarray, predicted: np.ndarray) -> dict[str, Any] | None:
    if not (alphas := agreement(dataset)):
        return None
    votes, classes = class_votes(dataset), dataset.task.names
    is_tied = np.array([bool(own) and len(leaders(own)) > 1 for own in votes])
    scores = _counts(dataset, votes) | {"alpha": alphas["label"], "ties": int(is_tied.sum())}
    scores["trained_on"] = dataset.settings.scenario.votes
    if (is_clear := ~is_tied[items]).any():
        scores["uar_without_ties"] = uar(dataset.labels[items][is_clear], predicted[is_clear])
    # For each class: how often the others chose it, and how often the rater and the model then did. A tie is shared.
    tallies = {name: np.zeros(3) for name in classes}
    for item, answer in zip(items, predicted, strict=True):
        own = votes[item]
        for vote, count in Counter(own).items() if len(own) > 1 else ():
            (others := own.copy()).remove(vote)
            for name in (tied := leaders(others)):
                if name in tallies:
                    tallies[name] += np.array([1, vote == name, classes[answer] == name]) * count / len(tied)
    if recalls := [own[1:] / own[0] for own in tallies.values() if own[0]]:
        scores |= dict(zip(("rater_uar", "model_uar"), np.mean(recalls, 0).tolist(), strict=True))
    return scores


def rating_raters(dataset: Dataset, items: np.ndarray, estimates: np.ndarray) -> dict[str, Any] | None:
    targets = {}
    for name, alpha in agreement(dataset).items():
        votes = rating_votes(dataset, place := dataset.task.names.index(name))
        targets[name] = {"alpha": alpha}
        judged = [
            ((total - vote) / (len(own) - 1), vote, estimate)
            for own, estimate in zip((votes[item] for item in items), estimates[:, place], strict=True)
            if len(own) > 1
            for total in [sum(own)]
            for vote in own
        ]
        if judged:
            others, rater, model = np.array(judged).T[..., None]
            targets[name] |= {"rater_ccc": ccc(others, rater), "model_ccc": ccc(others, model)}
    every = [[vote for vote in item.votes if {*vote.ratings} != {None}] for item in dataset.items]
    return _counts(dataset, every) | {"targets": targets} if targets else None


def _counts(dataset: Dataset, votes: Sequence[Sequence[object]]) -> dict[str, Any]:
    raters = {vote.rater for item in dataset.items for vote in item.votes}
    return {"count": len(raters), "votes_per_item": float(np.mean([len(own) for own in votes if own]))}
