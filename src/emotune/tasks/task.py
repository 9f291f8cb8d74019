"""What training, searching and prediction ask of a task."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from torch import Tensor

from emotune.settings import Settings
from emotune.tasks.calibration import AnyCalibration
from emotune.tasks.losses import Loss


class Task(Settings, frozen=True):
    """Labels have an entry for each item. A model gives `outputs` numbers for each, which are called its logits.

    Calibration turns logits into estimates: the classes' probabilities, or ratings on their own scales.
    """

    metric: ClassVar[str]
    """The name of `objective`, as in val/uar."""

    chooses: ClassVar[bool] = False
    """Whether the outputs are rivals, of which one is the answer."""

    @property
    def names(self) -> tuple[str, ...]:
        """One for each output."""
        raise NotImplementedError

    @property
    def outputs(self) -> int:
        return len(self.names)

    @property
    def chance(self) -> float:
        """The objective of a model that has learnt nothing."""
        raise NotImplementedError

    def targets(self, labels: np.ndarray, smoothing: float = 0.0) -> np.ndarray:
        """(items, outputs), with NaN where an item says nothing of an output. `loss` passes over those."""
        raise NotImplementedError

    def loss(self, name: Loss) -> Callable[[Tensor, Tensor], Tensor]:
        """From logits and targets to each example's loss."""
        raise NotImplementedError

    def weights(self, labels: np.ndarray, balance: float, worth: np.ndarray | None = None) -> np.ndarray:
        """One for each item. They add up to the items' `worth`, which is 1 each unless it is given."""
        return np.ones(len(labels)) if worth is None else worth

    def strata(self, labels: np.ndarray) -> np.ndarray:
        """A number for each item. A sample of the items keeps each number's share."""
        return np.zeros(len(labels), int)

    def missing(self, labels: np.ndarray) -> np.ndarray:
        """Labels that a solver has to see, and that are not among these."""
        return labels[:0]

    def objective(self, labels: np.ndarray, logits: np.ndarray) -> float:
        """The headline, which a search maximises. The scale of the logits does not matter."""
        raise NotImplementedError

    def score(self, labels: np.ndarray, logits: np.ndarray, balance: float) -> float:
        """What learning curves show and `trainer.patience` watches. Higher is better."""
        return self.objective(labels, logits)

    def tempered_loss(self, labels: np.ndarray, logits: np.ndarray, balance: float) -> float:
        """A loss that ignores the scale of the logits, by which a solved model's C is chosen."""
        raise NotImplementedError

    def standardised(self, logits: np.ndarray) -> np.ndarray:
        """So that several models' logits for the same items can be added with equal say."""
        raise NotImplementedError

    def combined(self, labels: np.ndarray, logits: np.ndarray, balance: float) -> np.ndarray:
        """Several branches' held-out logits (branches, items, outputs) as the logits of one model."""
        raise NotImplementedError

    def calibration(self, labels: np.ndarray, logits: np.ndarray, balance: float) -> AnyCalibration:
        """From held-out logits (branches, items, outputs)."""
        raise NotImplementedError

    def with_ranges(self, labels: np.ndarray, estimates: np.ndarray) -> Self:
        """With the doubt that these held-out estimates show, where they do not state it themselves."""
        return self

    def decisions(self, estimates: np.ndarray) -> np.ndarray:
        """In the form of labels."""
        raise NotImplementedError

    def columns(self, estimates: np.ndarray) -> dict[str, list[Any]]:
        """What a table of predictions says of each item."""
        raise NotImplementedError

    @property
    def column_names(self) -> list[str]:
        return list(self.columns(np.zeros((0, self.outputs))))
