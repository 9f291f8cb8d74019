"""A run's test items, each with what its own fold says of it. Each task scores them in its own way."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from emotune.dataset.dataset import Dataset
from emotune.evaluation.headline import headline_score
from emotune.evaluation.intervals import Answers
from emotune.evaluation.protocol import FoldResult


@dataclass(frozen=True)
class Tested:
    dataset: Dataset
    folds: list[FoldResult]
    balance: float

    @cached_property
    def items(self) -> np.ndarray:
        return np.concatenate([result.fold.held_out for result in self.folds])

    @cached_property
    def estimates(self) -> np.ndarray:
        return np.concatenate([result.estimates for result in self.folds])

    @cached_property
    def columns(self) -> dict[str, list[Any]]:
        parts = [result.classifier.task.columns(result.estimates) for result in self.folds]
        return {name: [value for part in parts for value in part[name]] for name in parts[0]}

    @cached_property
    def answers(self) -> Answers:
        """Those of the headline."""
        return self.answers_for(self.items, self.decisions(self.estimates, self.columns))

    def decisions(self, estimates: np.ndarray, columns: dict[str, list[Any]]) -> np.ndarray:
        """What the headline scores."""
        return self.dataset.task.decisions(estimates)

    def answers_for(self, items: np.ndarray, predicted: np.ndarray, labels: np.ndarray | None = None) -> Answers:
        speakers = [self.dataset.splitter.speakers[index] for index in items]
        return Answers(
            (self.labels if labels is None else labels)[items], predicted, speakers, self.dataset.twins[items]
        )

    @property
    def labels(self) -> np.ndarray:
        """Of all the items, as the headline takes them."""
        return self.dataset.labels

    @cached_property
    def validation_score(self) -> float:
        return float(np.mean([headline_score(self._validated(result)) for result in self.folds]))

    @property
    def validation_answers(self) -> Answers | None:
        """The training speakers of a single test fold. After cross-validation every speaker has been tested."""
        return self._validated(self.folds[0]) if len(self.folds) == 1 else None

    def _validated(self, result: FoldResult) -> Answers:
        predicted = self.dataset.task.decisions(result.validation_estimates)
        return self.answers_for(result.validation.items, predicted, self.dataset.labels)

    def scores(self) -> dict[str, Any]:
        """The parts of `metrics.json` that are the task's own."""
        raise NotImplementedError

    def described(self) -> dict[str, Any]:
        """What `data` in `metrics.json` says of the labels."""
        raise NotImplementedError

    def table(self) -> dict[str, list[Any]]:
        """The columns of `predictions.csv` that hold the truth and the answers."""
        raise NotImplementedError
