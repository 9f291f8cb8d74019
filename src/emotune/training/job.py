"""What is to be fitted, and what comes back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import numpy as np
import torch
from msgspec import Meta

from emotune.cache import Cache, fingerprint
from emotune.errors import UserError
from emotune.features.examples import Examples
from emotune.models.model import State
from emotune.settings import Count, NonNegative, Settings, Share, describe
from emotune.training.optimizers import Optimizer


class Diverged(UserError):
    pass


class TrainerSettings(Settings, frozen=True):
    max_epochs: Count
    patience: Count | None
    """Stop after this many epochs with no better validation score, and keep the best. None keeps the last."""
    accelerator: Literal["cpu", "gpu"]
    balance: Annotated[float, Meta(ge=0, le=1)]
    """A class weighs its share of the data to the power of minus this: 1 makes all classes count equally."""
    members: Count
    """Networks in the ensemble. Each is validated on another fold of the development data."""
    checkpoint_seconds: NonNegative


class BatchSettings(Settings, frozen=True):
    batch_size: Count
    train_size: Share


@dataclass(frozen=True)
class Problem:
    """All that a set of jobs shares."""

    examples: Examples
    labels: np.ndarray
    classes: int
    trainer: TrainerSettings
    batches: BatchSettings
    optimizer: Optimizer
    cache: Cache
    checkpoints: Cache
    seed: int = 0

    def identity(self, model: Settings) -> str:
        settings = [describe(part) for part in (model, self.trainer, self.batches, self.optimizer)]
        return fingerprint(self.examples.fingerprint, self.labels, settings)

    def class_weights(self, labels: np.ndarray) -> np.ndarray:
        return class_weights(labels, self.classes, self.trainer.balance)

    def score(self, items: np.ndarray, logits: np.ndarray) -> float:
        """Accuracy under the class weights, which is UAR when they are balanced."""
        labels = self.labels[items]
        return float(np.average(logits.argmax(1) == labels, weights=self.class_weights(labels)[labels]))


@dataclass(frozen=True)
class Job:
    """Items are in ascending order. With no `stop`, validation chooses one."""

    train: np.ndarray
    validation: np.ndarray
    seed: int
    stop: float | None = None

    @property
    def pool(self) -> bytes:
        """The development items that this job divides, in a form that can be a key."""
        return np.union1d(self.train, self.validation).tobytes()


@dataclass
class Fit:
    state: State = field(default_factory=dict)
    stop: float = 0
    """The epoch, or the C, of `state`."""
    logits: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """For the job's validation items."""
    curve: list[dict[str, float]] = field(default_factory=list)
    reconstruction: list[float] = field(default_factory=list)
    """An autoencoder's loss in each epoch."""

    # Between processes torch would pass each tensor through shared memory and hold a file descriptor for it.
    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"state": {name: tensor.numpy() for name, tensor in self.state.items()}}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields, state={name: torch.from_numpy(array) for name, array in fields["state"].items()})


@dataclass(frozen=True)
class Referee:
    """Sees every member's validation logits after each of `epochs`, and may end the fit by raising."""

    epochs: frozenset[int]
    judge: Callable[[int, list[np.ndarray]], None]


def class_weights(labels: np.ndarray, classes: int, balance: float) -> np.ndarray:
    """Scaled so that the mean weight of `labels` is 1."""
    counts = np.bincount(labels, minlength=classes)
    weights = counts.clip(1) ** -float(balance)
    return weights * counts.sum() / max(weights @ counts, 1e-12)
