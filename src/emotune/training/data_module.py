"""Batches for a stack of folds, straight from features in memory."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader

from emotune.models.model import NeuralModel
from emotune.training.setup import TrainingFold, TrainingSetup

BATCHES_PER_BUCKET = 16


class Batch(NamedTuple):
    """Each has the leading dimensions (members, batch size)."""

    features: Tensor
    lengths: Tensor
    targets: Tensor
    weights: Tensor
    """Class weight over the batch's true size, and zero for padding, so a weighted sum is each member's mean loss."""
    active: np.ndarray
    """(members,): which have data at this step. Smaller folds run out first."""


class FoldsDataModule(LightningDataModule):
    """Gives Lightning one item for each epoch, a stream of its batches: the loop's overhead would exceed a step."""

    def __init__(self, model: NeuralModel, setup: TrainingSetup, folds: Sequence[TrainingFold]) -> None:
        super().__init__()
        self.setup, self.folds, self.stacked = setup, folds, model.stackable
        self.mixup = model.mixup if setup.examples.layout.kind == "vector" else 0
        self.rows = [setup.examples.rows_of(fold.train, training=True) for fold in folds]
        self.row_labels = setup.labels[setup.examples.item]
        self.class_weights = np.ones((len(folds), setup.task.outputs))
        for own, rows in zip(self.class_weights, self.rows, strict=True):
            own[self.row_labels[rows]] = setup.weights(self.row_labels[rows])
        self.targets = setup.task.targets(np.arange(setup.task.outputs), model.label_smoothing)

    def train_dataloader(self) -> DataLoader[Any]:
        return DataLoader([self.batches], batch_size=None)  # type: ignore[arg-type]

    def batches(self, epoch: int, running: np.ndarray, device: torch.device) -> Iterator[Batch]:
        examples = self.setup.examples
        rows, partners, shares = self._plans(epoch, running)
        real, members = rows >= 0, np.arange(len(self.folds))[:, None]
        own, other = (
            self.class_weights[members, self.row_labels[r]] * s for r, s in ((rows, 1 - shares), (partners, shares))
        )
        weights = (own + other) * real / real.sum(2, keepdims=True).clip(1)
        blend = (other / (own + other))[..., None]
        targets = self.targets[self.row_labels[rows]] * (1 - blend) + self.targets[self.row_labels[partners]] * blend
        tensors = [torch.from_numpy(array).float().to(device) for array in (targets, weights, shares[..., None, None])]
        for step, (step_targets, step_weights, step_shares) in enumerate(zip(*tensors, strict=True)):
            features, lengths = (part.to(device) for part in examples.padded(rows[step]))
            if self.mixup:
                features = features.lerp_(examples.padded(partners[step])[0].to(device), step_shares)
            parts = features, lengths, step_targets, step_weights
            if not self.stacked:  # a plain module never sees an empty row
                parts = tuple(part[:, : real[step].sum()] for part in parts)  # type: ignore[assignment]
            yield Batch(*parts, real[step, :, 0])

    def _plans(self, epoch: int, running: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(steps, members, batch size): rows, with -1 for none; the rows blended into them; and those rows' shares."""
        size = min(self.setup.settings.batches.batch_size, len(self.row_labels))
        members = np.flatnonzero(running).tolist()
        randoms = [np.random.default_rng([self.folds[member].seed, epoch]) for member in members]
        pools = [self.setup.examples.one_version_each(self.rows[m], r) for m, r in zip(members, randoms, strict=True)]
        shape = max(-(-len(pool) // size) for pool in pools), len(self.folds), size
        rows, partners, shares = np.full(shape, -1), np.full(shape, -1), np.zeros(shape)
        for member, random, pool in zip(members, randoms, pools, strict=True):
            plan = self._shuffled(pool, size, random)
            rows[: len(plan), member] = plan
            if self.mixup:
                partners[: len(plan), member] = random.choice(pool, plan.shape)
                draws = random.beta(self.mixup, self.mixup, plan.shape)
                shares[: len(plan), member] = np.minimum(draws, 1 - draws)
        return rows, partners, shares

    def _shuffled(self, rows: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
        examples, rows = self.setup.examples, random.permutation(rows)
        is_ragged = examples.layout.kind != "vector"
        if is_ragged:  # rows of like length share a batch
            rows = rows[np.lexsort((examples.lengths[rows], np.arange(len(rows)) // (size * BATCHES_PER_BUCKET)))]
        plan = np.pad(rows, (0, -len(rows) % size), constant_values=-1).reshape(-1, size)
        return random.permutation(plan) if is_ragged else plan
