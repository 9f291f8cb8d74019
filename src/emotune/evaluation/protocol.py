"""The evaluation protocol: develop a classifier on each fold's training part, then test it once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from emotune.dataset.dataset import NO_ITEMS, Dataset
from emotune.dataset.splits import Fold
from emotune.evaluation.cross_validation import OutOfFold, cross_fit, median_choice, setups_of
from emotune.evaluation.experiment import Experiment
from emotune.features.examples import Examples
from emotune.inference.classifier import Branch, Classifier
from emotune.tasks.classification import Classification
from emotune.training.fitting import fit_folds, training_fold
from emotune.training.setup import Fit, Runtime, TrainingSetup


@dataclass(frozen=True)
class FoldResult:
    fold: Fold
    classifier: Classifier
    examples: list[Examples]
    """For each branch."""
    validation: OutOfFold

    @cached_property
    def logits(self) -> np.ndarray:
        """(branches, test items, outputs)"""
        return self.classifier.logits(self.examples, self.fold.held_out)

    @property
    def estimates(self) -> np.ndarray:
        return self.classifier.calibration.estimates(self.logits)

    @property
    def validation_estimates(self) -> np.ndarray:
        return self.classifier.calibration.estimates(self.validation.logits)


def evaluate(dataset: Dataset, experiment: Experiment, folds: Sequence[Fold], runtime: Runtime) -> list[FoldResult]:
    is_centred = any(branch.inputs.per_speaker for branch in experiment.branches)
    if is_centred and len(folds) > 1 and not dataset.splitter.is_independent(folds):  # speakers' means differ by fold
        return [result for fold in folds for result in evaluate(dataset, experiment, [fold], runtime)]
    setups = setups_of(dataset, experiment, runtime, folds[0].held_out if len(folds) == 1 else NO_ITEMS)
    members, count = experiment.training.trainer.members, experiment.data.split.validation_folds
    partitions = [dataset.splitter.validation_folds(fold, count)[:members] for fold in folds]
    validations = cross_fit(experiment, setups, partitions, members)
    ensembles = []
    for index, (branch, setup) in enumerate(zip(experiment.branches, setups, strict=True)):
        by_fold = [validation.fits[index] for validation in validations]
        if branch.model.refits:
            refits = [
                training_fold(setup, fold.train, NO_ITEMS, [experiment.seed], median_choice(fits))
                for fold, fits in zip(folds, by_fold, strict=True)
            ]
            by_fold = [[fit] for fit in fit_folds(branch.model, setup, refits, "Refitting")]
        ensembles.append(by_fold)
    examples = [setup.examples for setup in setups]
    return [
        FoldResult(fold, _calibrated(dataset, experiment, setups, fits, own.items, own.logits), examples, own)
        for fold, own, *fits in zip(folds, validations, *ensembles, strict=True)
    ]


def final_classifier(
    dataset: Dataset, experiment: Experiment, results: Sequence[FoldResult], runtime: Runtime
) -> Classifier:
    """The one that was tested or, after cross-validation, a refit on all the data."""
    if len(results) == 1:
        return results[0].classifier
    setups, everything, ensembles = setups_of(dataset, experiment, runtime), dataset.splitter.trainable, []
    for index, (branch, setup) in enumerate(zip(experiment.branches, setups, strict=True)):
        choice = median_choice([fit for result in results for fit in result.validation.fits[index]])
        count = 1 if branch.model.refits else experiment.training.trainer.members
        refits = [training_fold(setup, everything, NO_ITEMS, [experiment.seed, n], choice) for n in range(count)]
        ensembles.append(fit_folds(branch.model, setup, refits, "Refitting on all the data"))
    items = np.concatenate([result.fold.held_out for result in results])
    logits = np.concatenate([result.logits for result in results], 1)
    return _calibrated(dataset, experiment, setups, ensembles, items, logits)


def _calibrated(
    dataset: Dataset,
    experiment: Experiment,
    setups: Sequence[TrainingSetup],
    ensembles: Sequence[Sequence[Fit]],
    items: np.ndarray,
    logits: np.ndarray,
) -> Classifier:
    """`logits` are those of `items` while they were held out."""
    calibration = dataset.task.calibration(dataset.labels[items], logits, experiment.training.trainer.balance)
    task = dataset.task.with_ranges(dataset.labels[items], estimates := calibration.estimates(logits))
    if isinstance(task, Classification) and experiment.data.scenario.target != "stress":
        counted = dataset.stress_labelled(items)
        task = task.with_threshold(estimates[counted], dataset.stress[items][counted])
    branches = [
        Branch(
            branch.inputs.audio,
            branch.inputs.features.pinned(),
            branch.inputs.per_speaker,
            setup.examples.layout,
            branch.model,
            task.outputs,
            [fit.state for fit in fits],
        )
        for branch, setup, fits in zip(experiment.branches, setups, ensembles, strict=True)
    ]
    return Classifier(task, branches, calibration)
