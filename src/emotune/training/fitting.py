"""The one fit path of training and search."""

import math
import multiprocessing
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from emotune.errors import UserError
from emotune.models.model import Model
from emotune.parallel import core_count, map_unordered, single_threaded
from emotune.terminal import progress
from emotune.training.autoencoding import fit_autoencoded
from emotune.training.checkpoint import checkpoint_key
from emotune.training.dispatch import fit_together
from emotune.training.isolation import isolated
from emotune.training.kernels import fit_kernel_ridge
from emotune.training.neural import fit_networks
from emotune.training.setup import Choice, Fit, Pruner, TrainingFold, TrainingSetup
from emotune.training.solved import fit_solved

# Beyond this a stack's weights and activations outgrow the processor's cache.
MAX_STACK = 6
FOLDS_BEFORE_PRUNING = 2

fit_together.register(fit_networks)
fit_together.register(fit_solved)
fit_together.register(fit_kernel_ridge)
fit_together.register(fit_autoencoded)


def fit_folds(
    model: Model, setup: TrainingSetup, folds: Sequence[TrainingFold], title: str, pruner: Pruner | None = None
) -> list[Fit]:
    """A fit that the runtime has kept is not made again."""
    if (known := setup.runtime.fits) is None:
        return _fit_anew(model, setup, folds, title, pruner)
    keys = [checkpoint_key(model, setup, [fold]) for fold in folds]
    if new := {key: fold for key, fold in zip(keys, folds, strict=True) if key not in known}:
        known |= zip(new, _fit_anew(model, setup, list(new.values()), title, pruner), strict=True)
    return [known[key] for key in keys]


def _fit_anew(
    model: Model, setup: TrainingSetup, folds: Sequence[TrainingFold], title: str, pruner: Pruner | None
) -> list[Fit]:
    """Shares the folds among the cores, in stacks where the model and the loop allow."""
    on_gpu = setup.settings.trainer.accelerator == "gpu"
    if on_gpu and not torch.cuda.is_available():
        raise UserError("trainer.accelerator=gpu, but PyTorch sees no CUDA device. Use trainer.accelerator=cpu.")
    if (loggers := setup.runtime.loggers) and model.has_epochs:
        folds = [replace(fold, name=loggers.new_fit("fit" if len(fold.validation) else "refit")) for fold in folds]
    with isolated(on_gpu), single_threaded():
        if model.uses_threads and not multiprocessing.parent_process():
            torch.set_num_threads(setup.runtime.workers or core_count())
        if pruner:
            return _fit_pruned(model, setup, folds, pruner)
        groups, workers = _groups(model, setup, folds)
        fits: dict[int, Fit] = {}
        with progress(title, len(folds)) as advance:
            for group, results in map_unordered(partial(_fit_group, model, setup, folds), groups, workers):
                fits |= zip(group.tolist(), results, strict=True)
                advance(len(group))
    return [fits[index] for index in range(len(folds))]


def _groups(model: Model, setup: TrainingSetup, folds: Sequence[TrainingFold]) -> tuple[list[np.ndarray], int]:
    """The folds that are fitted together, and the number of worker processes."""
    takes_turns = model.uses_threads or setup.settings.trainer.accelerator == "gpu"
    workers = 1 if takes_turns else setup.runtime.workers or core_count()
    count = workers * math.ceil(len(folds) / (workers * MAX_STACK)) if _stacks(model, setup) else len(folds)
    if model.shares_work:  # so that no worker waits for the part that another is fitting
        count = len({fold.pool for fold in folds})
    if setup.uses_trainer and model.has_epochs:
        from emotune.training.distributed import process_count

        if process_count(setup.settings) > 1:  # the ranks start once, for all the folds
            count = workers = 1
        if setup.settings.runs_own_code:  # whose effects a worker would keep to itself
            workers = 1
    return np.array_split(np.arange(len(folds)), min(count, len(folds))), workers


def _stacks(model: Model, setup: TrainingSetup) -> bool:
    return model.stackable and not setup.uses_trainer


def _fit_pruned(model: Model, setup: TrainingSetup, folds: Sequence[TrainingFold], pruner: Pruner) -> list[Fit]:
    if _stacks(model, setup):
        return fit_together(model, setup, folds, pruner)
    if 0 not in pruner.steps or len(folds) <= FOLDS_BEFORE_PRUNING:
        return fit_together(model, setup, folds, None)
    fits = fit_together(model, setup, folds[:FOLDS_BEFORE_PRUNING], None)
    pruner.judge(0, [fit.logits for fit in fits])
    return fits + fit_together(model, setup, folds[FOLDS_BEFORE_PRUNING:], None)


def _fit_group(model: Model, setup: TrainingSetup, folds: Sequence[TrainingFold], group: np.ndarray) -> list[Fit]:
    return fit_together(model, setup, [folds[index] for index in group], None)


def training_fold(
    setup: TrainingSetup, train: np.ndarray, validation: np.ndarray, seed: Sequence[int], choice: Choice | None = None
) -> TrainingFold:
    """A fold on `data.train_size` of `train`, taken from each of the task's strata."""
    random, share = np.random.default_rng(seed), setup.settings.batches.train_size
    fold = TrainingFold(train, validation, int(random.integers(2**31)), choice or {})
    if share == 1:
        return fold
    shuffled = random.permutation(train)
    strata = setup.task.strata(setup.labels[shuffled])
    parts = (shuffled[strata == stratum] for stratum in np.unique(strata))
    return replace(fold, train=np.sort(np.concatenate([items[: math.ceil(share * len(items))] for items in parts])))
