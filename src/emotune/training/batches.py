"""Batches for a stack of folds, straight from features in memory. Both loops take theirs from here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from emotune.models.model import NeuralModel
from emotune.training.setup import TrainingFold, TrainingSetup

BATCHES_PER_BUCKET = 16


class Batch(NamedTuple):
    """Each has the leading dimensions (members, batch size). Under the Trainer there is one member, and no padding."""

    features: Tensor
    lengths: Tensor
    targets: Tensor
    weights: Tensor
    """The task's weight over the batch's true size, and zero for padding: a weighted sum is a member's mean loss."""
    rows: Tensor
    """In the examples, with -1 for padding."""


class Batches:
    def __init__(self, model: NeuralModel, setup: TrainingSetup, folds: Sequence[TrainingFold]) -> None:
        self.setup, self.examples, self.folds = setup, setup.examples, folds
        self.smoothing = model.label_smoothing
        self.mixup = model.mixup if setup.examples.layout.kind == "vector" else 0
        self.size = min(setup.settings.batches.batch_size, len(setup.examples.item))
        self.rows = [setup.examples.rows_of(fold.train, training=True) for fold in folds]
        self.weights = np.ones((len(folds), len(setup.examples.item)))
        for own, rows in zip(self.weights, self.rows, strict=True):
            own[rows] = setup.training_weights(setup.examples.item[rows])

    def training(self, epoch: int, running: np.ndarray) -> "Epoch":
        """A member's batches follow from its fold and the epoch alone. Smaller folds run out first."""
        plans = {member: self._plan(member, epoch) for member in np.flatnonzero(running).tolist()}
        shape = max(len(plan[0]) for plan in plans.values()), len(self.folds), self.size
        rows, partners, shares = np.full(shape, -1), np.full(shape, -1), np.zeros(shape)
        for member, plan in plans.items():
            for whole, own in zip((rows, partners, shares), plan, strict=False):
                whole[: len(own), member] = own
        return Epoch(self, rows, (partners, shares) if self.mixup else None)

    def validation(self) -> "Epoch":
        """Of the first member."""
        rows = self.examples.rows_of(self.folds[0].validation)
        return Epoch(self, self._cut(rows[np.argsort(self.examples.lengths[rows], kind="stable")])[:, None], None)

    def _plan(self, member: int, epoch: int) -> tuple[np.ndarray, ...]:
        """(steps, batch size): rows, with -1 for none; with mixup, also the rows blended in and their shares."""
        random = np.random.default_rng([self.folds[member].seed, epoch])
        pool = self.examples.one_version_each(self.rows[member], random)
        rows = random.permutation(pool)
        if self.examples.layout.kind != "vector":  # rows of like length share a batch
            buckets = np.arange(len(rows)) // (self.size * BATCHES_PER_BUCKET)
            return (random.permutation(self._cut(rows[np.lexsort((self.examples.lengths[rows], buckets))])),)
        plan = self._cut(rows)
        if not self.mixup:
            return (plan,)
        partners, draws = random.choice(pool, plan.shape), random.beta(self.mixup, self.mixup, plan.shape)
        return plan, partners, np.minimum(draws, 1 - draws)

    def _cut(self, rows: np.ndarray) -> np.ndarray:
        return np.pad(rows, (0, -len(rows) % self.size), constant_values=-1).reshape(-1, self.size)


class Epoch(torch.utils.data.Dataset[Batch]):
    """A sequence of batches. Targets and weights are made for all of them at once, and features as they are taken."""

    def __init__(self, source: Batches, rows: np.ndarray, mixed: tuple[np.ndarray, np.ndarray] | None) -> None:
        """`rows` is (steps, members, batch size). `mixed` has the rows blended into them, and those rows' shares."""
        self.examples, self.rows, self.mixed = source.examples, rows, mixed
        real, members = rows >= 0, np.arange(rows.shape[1])[:, None]

        def targets_of(chosen: np.ndarray) -> np.ndarray:
            flat = source.setup.targets(self.examples.item[chosen.ravel()], source.smoothing)
            return flat.reshape(*chosen.shape, flat.shape[1])

        targets, weights = targets_of(rows), source.weights[members, rows]
        if mixed:
            partners, shares = mixed
            other = source.weights[members, partners] * shares
            weights = weights * (1 - shares) + other
            # Where only the partner has a gap, the larger share's rating stands.
            targets = targets + np.nan_to_num(targets_of(partners) - targets) * (other / weights)[..., None]
        self.targets = targets.astype(np.float32)
        self.weights = (weights * real / real.sum(2, keepdims=True).clip(1)).astype(np.float32)
        self.widths = real.sum(2).max(1).tolist()

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, step: int) -> Batch:
        at = step, slice(None), slice(self.widths[step])
        features, lengths = self.examples.padded(self.rows[at])
        if self.mixed:
            partners, shares = self.mixed
            features.lerp_(self.examples.padded(partners[at])[0], torch.from_numpy(shares[at]).float()[..., None, None])
        return Batch(features, lengths, *(torch.from_numpy(a[at]) for a in (self.targets, self.weights, self.rows)))
