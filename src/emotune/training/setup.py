"""What is to be fitted, and what comes back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import numpy as np
import torch
from msgspec import Meta, to_builtins

from emotune.cache import Cache, fingerprint
from emotune.errors import UserError
from emotune.features.examples import Examples
from emotune.models.model import State
from emotune.settings import Count, NonNegative, Positive, Settings, Share, describe
from emotune.tasks.task import Task
from emotune.training.components import Component, names_own_code
from emotune.training.loggers import Loggers
from emotune.training.optimizers import Optimizer, TorchOptimizer

NO_CACHE = Cache(None)
Choice = dict[str, float]
"""What validation settles for a model: its `epoch` or its `c`."""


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
    also_weight: Positive | None = None
    """How much an item of an added corpus counts. None is 1."""


class BatchSettings(Settings, frozen=True):
    batch_size: Count
    train_size: Share


@dataclass(frozen=True)
class TrainingSettings:
    trainer: TrainerSettings
    batches: BatchSettings
    optimizer: Optimizer
    trainer_arguments: dict[str, Any] = field(default_factory=dict)
    """The keys under `trainer` that go to Lightning's Trainer as they are."""
    callbacks: tuple[Component, ...] = ()
    module: Component | None = None
    """A subclass of NetworkModule to train with."""
    logger_needs_trainer: bool = False

    @property
    def loop(self) -> Literal["stacked", "trainer"]:
        return "trainer" if self.needs_trainer or self.logger_needs_trainer else "stacked"

    @property
    def needs_trainer(self) -> bool:
        """Even where nothing is logged, as in a search's trials."""
        return bool(self.trainer_arguments or self.callbacks or self.module or self.optimizer.needs_trainer)

    @property
    def runs_own_code(self) -> bool:
        """Whether the Trainer is given a class of the user's."""
        optimizer = self.optimizer.component if isinstance(self.optimizer, TorchOptimizer) else None
        parts = filter(None, (*self.callbacks, self.module, optimizer))
        return names_own_code(self.trainer_arguments) or not all(part.is_stock for part in parts)


@dataclass(frozen=True)
class Runtime:
    """Where fits run and leave their traces. None of it changes a result."""

    cache: Cache = NO_CACHE
    checkpoints: Cache = NO_CACHE
    workers: int | None = None
    loggers: Loggers | None = None
    fits: dict[str, "Fit"] | None = None
    """If given, it keeps every fit, so that experiments with a branch in common train it once."""


@dataclass(frozen=True)
class TrainingSetup:
    """All that the folds of one model share."""

    examples: Examples
    labels: np.ndarray
    task: Task
    settings: TrainingSettings
    runtime: Runtime
    seed: int = 0
    vote_shares: np.ndarray | None = None
    """(items, classes). They are trained on in place of the labels, which are still what is scored."""
    is_added: np.ndarray | None = None
    """Which items are of an added corpus."""

    @property
    def uses_trainer(self) -> bool:
        return self.settings.needs_trainer or bool(self.runtime.loggers and self.runtime.loggers.needs_trainer)

    def identity(self, model: Settings) -> str:
        kinds = describe(model), describe(self.settings.optimizer)
        return fingerprint(
            self.examples.fingerprint, self.labels, self.vote_shares, self.is_added, kinds, to_builtins(self.settings)
        )

    def targets(self, items: np.ndarray, smoothing: float = 0.0) -> np.ndarray:
        return self.task.targets((self.labels if self.vote_shares is None else self.vote_shares)[items], smoothing)

    def weights(self, labels: np.ndarray) -> np.ndarray:
        return self.task.weights(labels, self.settings.trainer.balance)

    def training_weights(self, items: np.ndarray, absent: np.ndarray | None = None) -> np.ndarray:
        """For these items, and then for a blank row of each `absent` label."""
        trainer, labels = self.settings.trainer, self.labels[items]
        labels = labels if absent is None else np.concatenate([labels, absent])
        worth = np.ones(len(labels))
        if self.is_added is not None:
            worth[np.flatnonzero(self.is_added[items])] = trainer.also_weight or 1
        return self.task.weights(labels, trainer.balance, worth)

    def score(self, items: np.ndarray, logits: np.ndarray) -> float:
        return self.task.score(self.labels[items], logits, self.settings.trainer.balance)


@dataclass(frozen=True)
class TrainingFold:
    """Items are in ascending order."""

    train: np.ndarray
    validation: np.ndarray
    seed: int
    choice: Choice = field(default_factory=dict)
    """Empty leaves it to validation."""
    name: str = "fit"
    """In logs and in the run's folder."""

    @property
    def pool(self) -> bytes:
        """The development items that this fold divides, in a form that can be a key."""
        return np.union1d(self.train, self.validation).tobytes()


@dataclass
class Fit:
    state: State = field(default_factory=dict)
    choice: Choice = field(default_factory=dict)
    logits: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """For the fold's validation items."""
    curve: list[dict[str, float]] = field(default_factory=list)
    path: list[np.ndarray] = field(default_factory=list)
    """Where validation made the choice, the logits at each point of `curve`."""
    reconstruction: list[float] = field(default_factory=list)
    """An autoencoder's loss in each epoch."""

    def logits_at(self, choice: Choice) -> np.ndarray:
        """At the nearest point that the fit reached."""
        if not self.path:
            return self.logits
        distances = [sum(abs(point[name] - value) for name, value in choice.items()) for point in self.curve]
        return self.path[int(np.argmin(distances))]

    # Between processes torch would pass each tensor through shared memory and hold a file descriptor for it.
    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"state": {name: tensor.numpy() for name, tensor in self.state.items()}}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields, state={name: torch.from_numpy(array) for name, array in fields["state"].items()})


@dataclass(frozen=True)
class Pruner:
    """Sees the folds' validation logits at each of `steps`, and may end the fit by raising.

    A step is an epoch. Step 0 comes after the first few folds of a model that fits them one by one.
    """

    steps: frozenset[int]
    judge: Callable[[int, list[np.ndarray]], None]
