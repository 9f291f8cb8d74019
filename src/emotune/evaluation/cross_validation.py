"""Cross-validation, as both training and a search's trials do it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from emotune.dataset.dataset import NO_ITEMS, Dataset
from emotune.dataset.splits import Fold
from emotune.evaluation.experiment import Experiment
from emotune.training.fitting import fit_folds, training_fold
from emotune.training.setup import Choice, Fit, Pruner, Runtime, TrainingSetup


@dataclass(frozen=True)
class OutOfFold:
    folds: Sequence[Fold]
    fits: list[list[Fit]]
    """For each branch. Fit n was validated on fold n, counting round when there are more fits than folds."""

    @property
    def items(self) -> np.ndarray:
        return np.concatenate([fold.held_out for fold in self.folds])

    @property
    def logits(self) -> np.ndarray:
        """(branches, items, outputs). Fits that were validated on one fold are averaged, as they will be in use."""
        count = len(self.folds)
        return np.stack([np.concatenate([_held_out(own, fold, count) for fold in range(count)]) for own in self.fits])


def setups_of(
    dataset: Dataset, experiment: Experiment, runtime: Runtime, test_items: np.ndarray = NO_ITEMS
) -> list[TrainingSetup]:
    """One for each branch."""
    return [
        TrainingSetup(
            dataset.examples(own.inputs, test_items),
            dataset.labels,
            dataset.task,
            own.training,
            runtime,
            experiment.seed,
            dataset.vote_shares,
            np.array([item.split == "also" for item in dataset.items]),
        )
        for own in experiment.branches
    ]


def cross_fit(
    experiment: Experiment,
    setups: Sequence[TrainingSetup],
    partitions: Sequence[Sequence[Fold]],
    members: int = 1,
    pruner: Pruner | None = None,
) -> list[OutOfFold]:
    """Fits every branch on every fold of each partition, in one go, so that they can share stacks and cores.

    A partition gets at least `members` networks. A pruner judges by the branch that is fitted first.
    """
    by_branch = []
    for branch, setup in zip(experiment.branches, setups, strict=True):
        counts = [len(folds) if branch.model.refits else max(len(folds), members) for folds in partitions]
        planned = [
            training_fold(setup, *folds[number % len(folds)], [experiment.seed, number])
            for folds, count in zip(partitions, counts, strict=True)
            for number in range(count)
        ]
        fits = iter(fit_folds(branch.model, setup, planned, "Training", pruner))
        by_branch.append([list(islice(fits, count)) for count in counts])
        pruner = pruner and replace(pruner, steps=frozenset())
    return [OutOfFold(folds, list(fits)) for folds, *fits in zip(partitions, *by_branch, strict=True)]


def median_choice(fits: Sequence[Fit]) -> Choice:
    return {name: sorted(fit.choice[name] for fit in fits)[len(fits) // 2] for name in fits[0].choice}


def _held_out(fits: Sequence[Fit], fold: int, folds: int) -> np.ndarray:
    """At the epoch or the C that the other folds chose, since a fold's own choice would flatter it."""
    own = fits[fold::folds]
    choice = median_choice([fit for number, fit in enumerate(fits) if number % folds != fold] or own)
    return np.mean([fit.logits_at(choice) for fit in own], 0)
