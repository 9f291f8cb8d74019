"""Choosing one of several classes."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
import torch
from msgspec import structs
from torch import Tensor

from emotune.corpora.labels import NON_STRESS, STRESS
from emotune.tasks.calibration import Calibration, fit_calibration
from emotune.tasks.losses import LOSSES, Loss
from emotune.tasks.scores import uar
from emotune.tasks.stress import StressRule, best_threshold
from emotune.tasks.task import Task


class Classification(Task, frozen=True):
    """Labels are class numbers, and a model's outputs are logits.

    A class weighs its share of the data to the power of minus `balance`: 1 makes all classes count equally.
    """

    classes: tuple[str, ...]
    stress: StressRule | None = None

    metric: ClassVar[str] = "uar"
    chooses: ClassVar[bool] = True

    @property
    def names(self) -> tuple[str, ...]:
        return self.classes

    @property
    def chance(self) -> float:
        return 1 / len(self.classes)

    def targets(self, labels: np.ndarray, smoothing: float = 0.0) -> np.ndarray:
        """`labels` may also be each class's share of an item's votes."""
        shares = labels if labels.ndim == 2 else np.eye(self.outputs)[labels]
        return shares * (1 - smoothing) + smoothing / self.outputs

    def weights(self, labels: np.ndarray, balance: float, worth: np.ndarray | None = None) -> np.ndarray:
        worth = super().weights(labels, balance, worth)
        weights = worth * np.bincount(labels, worth)[labels] ** -float(balance)
        return weights * worth.sum() / max(weights.sum(), 1e-12)

    def strata(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def missing(self, labels: np.ndarray) -> np.ndarray:
        return np.setdiff1d(np.arange(self.outputs), labels)

    def loss(self, name: Loss) -> Callable[[Tensor, Tensor], Tensor]:
        return LOSSES[name]

    def score(self, labels: np.ndarray, logits: np.ndarray, balance: float) -> float:
        """Accuracy under the class weights, which is UAR when they are balanced."""
        return float(np.average(logits.argmax(1) == labels, weights=self.weights(labels, balance)))

    def objective(self, labels: np.ndarray, logits: np.ndarray) -> float:
        return uar(labels, logits.argmax(1))

    def tempered_loss(self, labels: np.ndarray, logits: np.ndarray, balance: float) -> float:
        """Cross-entropy at the best temperature. On a few speakers it ranks models more steadily than UAR does."""
        scaled = torch.from_numpy(logits / (logits.std() + 1e-12))[None] * torch.logspace(-1, 1.3, 40)[:, None, None]
        losses = -scaled.log_softmax(2).numpy()[:, np.arange(len(labels)), labels]
        return float(np.average(losses, 1, self.weights(labels, balance)).min())

    def standardised(self, logits: np.ndarray) -> np.ndarray:
        centred = logits - logits.mean(1, keepdims=True)
        return centred / (centred.std() + 1e-12)

    def combined(self, labels: np.ndarray, logits: np.ndarray, balance: float) -> np.ndarray:
        if len(logits) == 1:
            return logits[0]
        return np.log(self.calibration(labels, logits, balance).estimates(logits) + 1e-9)

    def calibration(self, labels: np.ndarray, logits: np.ndarray, balance: float) -> Calibration:
        return fit_calibration(logits, labels, self.weights(labels, balance))

    def with_threshold(self, probabilities: np.ndarray, is_stress: np.ndarray) -> Self:
        """With the stress threshold that suits these held-out items."""
        if self.stress is None:
            return self
        threshold = best_threshold(self.stress.score(probabilities), is_stress)
        return structs.replace(self, stress=structs.replace(self.stress, threshold=threshold))

    def decisions(self, estimates: np.ndarray) -> np.ndarray:
        return estimates.argmax(1)

    def columns(self, estimates: np.ndarray) -> dict[str, list[Any]]:
        columns: dict[str, list[Any]] = {"predicted": [self.classes[label] for label in self.decisions(estimates)]}
        columns |= {f"p_{name}": own.tolist() for name, own in zip(self.classes, estimates.T, strict=True)}
        if self.stress:
            columns["p_stress"] = scores = self.stress.score(estimates).tolist()
            columns["stress"] = [STRESS if score > self.stress.threshold else NON_STRESS for score in scores]
        return columns
