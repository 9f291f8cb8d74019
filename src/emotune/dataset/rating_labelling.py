"""Which rows take part in a run on ratings, and with which numbers."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from emotune.corpora.item import Item
from emotune.corpora.rating_columns import chosen_targets, with_ratings
from emotune.dataset.checking import Entry
from emotune.dataset.dataset import Dataset
from emotune.dataset.settings import DataSettings
from emotune.errors import UserError
from emotune.tasks.ratings import Ratings
from emotune.tasks.task import Task

FEWEST_RATINGS = 10
# Two corpora use different scales when their ranges share less than this part of the two together.
SHARED_SCALE = 0.6


@dataclass
class RatingLabelling:
    settings: DataSettings
    corpus: list[Item]
    """The main one."""
    notes: list[str]

    for_stress: ClassVar[bool] = False

    @cached_property
    def targets(self) -> list[str]:
        named = self.settings.scenario.targets
        return chosen_targets(self.corpus, [named] if isinstance(named, str) else named)

    def training(self, others: Sequence[list[Item]]) -> list[Item]:
        corpora = zip(self.settings.corpora[1:], others, strict=True)
        added = [item for corpus, items in corpora for item in self._beside_main(items, f"also={corpus.name}")]
        return self._main + [item.having(split="also") for item in added]

    def testing(self, items: list[Item]) -> list[Item]:
        return self._beside_main(items, "test_data")

    def labelled(self, entries: Sequence[Entry]) -> tuple[list[Entry], np.ndarray, Task]:
        labels = ratings_of([item for item, _ in entries])
        for name, ratings in zip(self.targets, labels.T, strict=True):
            if len(known := ratings[~np.isnan(ratings)]) < FEWEST_RATINGS or not np.ptp(known):
                fault = f"only {len(known)} ratings" if len(known) < FEWEST_RATINGS else f"no rating but {known[0]:g}"
                raise UserError(f"{name} has {fault}. Rate more items, or leave it out of scenario.targets.")
        return list(entries), labels, Ratings.of(self.targets, labels)

    @cached_property
    def _main(self) -> list[Item]:
        return self._rated(self.corpus, "the data")

    def _rated(self, items: Sequence[Item], whose: str) -> list[Item]:
        kept = [item for item in with_ratings(items, self.targets) if item.problem or {*item.ratings} != {None}]
        if not any({*item.ratings} != {None} for item in kept):
            raise UserError(f"No item of {whose} has a rating of {' or '.join(self.targets)}. Name its columns so.")
        if len(kept) < len(items):
            self.notes.append(
                f"{len(items) - len(kept)} of the {len(items)} items of {whose} have no rating, and were left out."
            )
        return kept

    def _beside_main(self, items: Sequence[Item], whose: str) -> list[Item]:
        kept = self._rated(items, whose)
        for name, *pair in zip(self.targets, ratings_of(self._main).T, ratings_of(kept).T, strict=True):
            if not any(np.isnan(own).all() for own in pair):
                lows, highs = np.array([(np.nanmin(own), np.nanmax(own)) for own in pair]).T
                if highs.min() - lows.max() < SHARED_SCALE * (highs.max() - lows.min()):
                    self.notes.append(
                        f"{name} runs from {lows[0]:g} to {highs[0]:g} in the data, but from {lows[1]:g} to "
                        f"{highs[1]:g} in {whose}. If their scales differ, only r means anything: convert one."
                    )
        return kept


def ratings_of(items: Sequence[Item]) -> np.ndarray:
    return np.array([item.ratings for item in items], float)


def in_training_units(dataset: Dataset) -> Task:
    """The task, with the scales as the items that are never tested show them. Cross-validation has no such item."""
    with suppress(UserError):  # a check goes on without a split
        if len(dataset.folds) == 1:
            return Ratings.of(dataset.task.names, dataset.labels[dataset.folds[0].train])
    return dataset.task
