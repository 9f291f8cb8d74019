"""What training asks of a task."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
from torch import Tensor

from emotune.settings import Settings
from emotune.tasks.losses import Loss


class Task(Settings, frozen=True):
    """Labels have an entry for each item. A model gives `outputs` numbers for each, which are called its logits."""

    metric: ClassVar[str]
    """The name of `objective`, as in val/uar."""

    @property
    def outputs(self) -> int:
        raise NotImplementedError

    def targets(self, labels: np.ndarray, smoothing: float = 0.0) -> np.ndarray:
        """(items, outputs)"""
        raise NotImplementedError

    def loss(self, name: Loss) -> Callable[[Tensor, Tensor], Tensor]:
        """From logits and targets to each example's loss."""
        raise NotImplementedError

    def weights(self, labels: np.ndarray, balance: float) -> np.ndarray:
        """One for each item, with a mean of 1."""
        return np.ones(len(labels))

    def strata(self, labels: np.ndarray) -> np.ndarray:
        """A number for each item. A sample of the items keeps each number's share."""
        return np.zeros(len(labels), int)

    def missing(self, labels: np.ndarray) -> np.ndarray:
        """Labels that a solver has to see, and that are not among these."""
        return labels[:0]

    def objective(self, labels: np.ndarray, logits: np.ndarray) -> float:
        """The headline, which a search maximises."""
        raise NotImplementedError

    def score(self, labels: np.ndarray, logits: np.ndarray, balance: float) -> float:
        """What learning curves show and `trainer.patience` watches. Higher is better."""
        return self.objective(labels, logits)

    def tempered_loss(self, labels: np.ndarray, logits: np.ndarray, balance: float) -> float:
        """A loss that ignores the scale of the logits, by which a solved model's C is chosen."""
        raise NotImplementedError
