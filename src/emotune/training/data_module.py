"""Batches for a stack of folds, straight from features in memory."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader

from emotune.training.job import Job, Problem

BATCHES_PER_BUCKET = 16


class Batch(NamedTuple):
    """Each has the leading dimensions (members, batch size)."""

    features: Tensor
    lengths: Tensor
    labels: Tensor
    weights: Tensor
    """Class weight over the batch's true size, and zero for padding, so a weighted sum is each member's mean loss."""
    active: np.ndarray
    """(members,): which have data at this step. Smaller folds run out first."""


class FoldsDataModule(LightningDataModule):
    """Gives Lightning one item for each epoch, a stream of its batches: the loop's overhead would exceed a step."""

    def __init__(self, problem: Problem, jobs: Sequence[Job], stacked: bool) -> None:
        super().__init__()
        self.problem, self.jobs, self.stacked = problem, jobs, stacked
        self.rows = [problem.examples.rows_of(job.train, training=True) for job in jobs]
        self.row_labels = problem.labels[problem.examples.item]
        self.class_weights = np.stack([problem.class_weights(self.row_labels[rows]) for rows in self.rows])

    def train_dataloader(self) -> DataLoader[Any]:
        return DataLoader([self.batches], batch_size=None)  # type: ignore[arg-type]

    def batches(self, epoch: int, running: np.ndarray, device: torch.device) -> Iterator[Batch]:
        plans = {member: self._plan(member, epoch) for member in np.flatnonzero(running)}
        size = max(plan.shape[1] for plan in plans.values())
        grid = np.full((max(map(len, plans.values())), len(self.jobs), size), -1)
        for member, plan in plans.items():
            grid[: len(plan), member] = plan
        real = grid >= 0
        labels = self.row_labels[grid]
        weights = self.class_weights[np.arange(len(self.jobs))[:, None], labels] * real / real.sum(2, keepdims=True).clip(1)
        tensors = torch.from_numpy(labels).to(device), torch.from_numpy(weights).float().to(device)
        for rows, step_labels, step_weights, active in zip(grid, *tensors, real.any(2), strict=True):
            if not self.stacked:  # a plain module never sees an empty row
                count = np.count_nonzero(rows >= 0)
                rows, step_labels, step_weights = rows[:, :count], step_labels[:, :count], step_weights[:, :count]
            features, lengths = self.problem.examples.padded(rows)
            yield Batch(features.to(device), lengths.to(device), step_labels, step_weights, active)

    def _plan(self, member: int, epoch: int) -> np.ndarray:
        """(steps, batch size) rows, ending in -1 where the last batch is short."""
        random = np.random.default_rng([self.jobs[member].seed, epoch])
        examples = self.problem.examples
        size = min(self.problem.batches.batch_size, len(examples.item))
        rows = random.permutation(self.rows[member])
        is_ragged = examples.layout.kind != "vector"
        if is_ragged:  # rows of like length share a batch
            rows = rows[np.lexsort((examples.lengths[rows], np.arange(len(rows)) // (size * BATCHES_PER_BUCKET)))]
        plan = np.pad(rows, (0, -len(rows) % size), constant_values=-1).reshape(-1, size)
        return random.permutation(plan) if is_ragged else plan
