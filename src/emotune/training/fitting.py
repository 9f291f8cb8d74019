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
from emotune.training.job import Fit, Job, Problem
from emotune.training.neural import fit_networks
from emotune.training.solved import fit_solved

# Beyond this a stack's weights and activations outgrow the processor's cache.
MAX_STACK = 6

fit_together.register(fit_networks)
fit_together.register(fit_solved)
fit_together.register(fit_autoencoded)


def fit_jobs(model: Model, problem: Problem, jobs: Sequence[Job], workers: int | None, title: str) -> list[Fit]:
    """Shares the jobs among the cores, in stacks where the model allows."""
    workers = 1 if problem.trainer.accelerator == "gpu" else workers or core_count()
    stacks = workers * math.ceil(len(jobs) / (workers * MAX_STACK)) if model.stackable else len(jobs)
    if model.shares_work:  # so that no worker waits for the part that another is fitting
        stacks = len({job.pool for job in jobs})
    groups = np.array_split(np.arange(len(jobs)), min(stacks, len(jobs)))
    fits: dict[int, Fit] = {}
    with progress(title, len(jobs)) as advance, single_threaded():
        for group, results in map_unordered(partial(_fit_group, model, problem, jobs), groups, workers):
            fits |= zip(group.tolist(), results, strict=True)
            advance(len(group))
    return [fits[index] for index in range(len(jobs))]


def _fit_group(model: Model, problem: Problem, jobs: Sequence[Job], group: np.ndarray) -> list[Fit]:
    return fit_together(model, problem, [jobs[index] for index in group], None)


def job_for(
    problem: Problem, train: np.ndarray, validation: np.ndarray, seed: Sequence[int], stop: float | None = None
) -> Job:
    """A job on `data.train_size` of each class in `train`."""
    random = np.random.default_rng(seed)
    job = Job(train, validation, int(random.integers(2**31)), stop)
    if problem.batches.train_size == 1:
        return job
    shuffled = random.permutation(train)
    by_class = (shuffled[problem.labels[shuffled] == label] for label in range(problem.classes))
    kept = [items[: math.ceil(problem.batches.train_size * len(items))] for items in by_class]
    return replace(job, train=np.sort(np.concatenate(kept)))
