"""The one fit path of training and search."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from emotune.models.model import Model
from emotune.parallel import core_count, map_unordered, single_threaded
from emotune.terminal import progress
from emotune.training.autoencoding import fit_autoencoded
from emotune.training.dispatch import fit_together
from emotune.training.neural import fit_networks
from emotune.training.setup import Choice, Fit, Pruner, TrainingFold, TrainingSetup
from emotune.training.solved import fit_solved

# Beyond this a stack's weights and activations outgrow the processor's cache.
MAX_STACK = 6
FOLDS_BEFORE_JUDGING = 2

fit_together.register(fit_networks)
fit_together.register(fit_solved)
fit_together.register(fit_autoencoded)


def fit_folds(
    model: Model, setup: TrainingSetup, folds: Sequence[TrainingFold], title: str, pruner: Pruner | None = None
) -> list[Fit]:
    """Shares the folds among the cores, in stacks where the model allows."""
    if pruner:
        return _fit_pruned(model, setup, folds, pruner)
    workers = 1 if setup.settings.trainer.accelerator == "gpu" else setup.runtime.workers or core_count()
    stacks = workers * math.ceil(len(folds) / (workers * MAX_STACK)) if model.stackable else len(folds)
    if model.shares_work:  # so that no worker waits for the part that another is fitting
        stacks = len({fold.pool for fold in folds})
    groups = np.array_split(np.arange(len(folds)), min(stacks, len(folds)))
    fits: dict[int, Fit] = {}
    with progress(title, len(folds)) as advance, single_threaded():
        for group, results in map_unordered(partial(_fit_group, model, setup, folds), groups, workers):
            fits |= zip(group.tolist(), results, strict=True)
            advance(len(group))
    return [fits[index] for index in range(len(folds))]


def _fit_pruned(model: Model, setup: TrainingSetup, folds: Sequence[TrainingFold], pruner: Pruner) -> list[Fit]:
    if model.stackable:
        return fit_together(model, setup, folds, pruner)
    fits = fit_together(model, setup, folds[:FOLDS_BEFORE_JUDGING], None)
    if 0 in pruner.steps and len(folds) > len(fits):
        pruner.judge(0, [fit.logits for fit in fits])
    return fits + fit_together(model, setup, folds[FOLDS_BEFORE_JUDGING:], None)


def _fit_group(model: Model, setup: TrainingSetup, folds: Sequence[TrainingFold], group: np.ndarray) -> list[Fit]:
    return fit_together(model, setup, [folds[index] for index in group], None)


def training_fold(
    setup: TrainingSetup, train: np.ndarray, validation: np.ndarray, seed: Sequence[int], choice: Choice | None = None
) -> TrainingFold:
    """A fold on `data.train_size` of each class in `train`."""
    random = np.random.default_rng(seed)
    fold = TrainingFold(train, validation, int(random.integers(2**31)), choice or {})
    if setup.settings.batches.train_size == 1:
        return fold
    shuffled = random.permutation(train)
    by_class = (shuffled[setup.labels[shuffled] == label] for label in range(setup.task.outputs))
    kept = [items[: math.ceil(setup.settings.batches.train_size * len(items))] for items in by_class]
    return replace(fold, train=np.sort(np.concatenate(kept)))
