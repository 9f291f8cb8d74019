"""The evaluation protocol: develop a classifier on each fold's training part, then test it once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from msgspec import structs

from emotune.cache import Cache
from emotune.evaluation.calibration import best_threshold, fit_calibration
from emotune.evaluation.dataset import Dataset
from emotune.evaluation.recipe import Recipe
from emotune.evaluation.scores import uar
from emotune.evaluation.splits import Fold
from emotune.features.examples import Examples
from emotune.inference.classifier import Branch, Classifier
from emotune.training.fitting import fit_jobs, job_for
from emotune.training.job import Fit, Problem, class_weights

NOTHING = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Tested:
    fold: Fold
    classifier: Classifier
    examples: list[Examples]
    fits: list[list[Fit]]
    """For each branch, the fits that were validated."""
    validation_uar: float
    logits: np.ndarray
    """(branches, test items, classes)"""

    @property
    def probabilities(self) -> np.ndarray:
        return self.classifier.calibration.probabilities(self.logits)


def problems_of(dataset: Dataset, recipe: Recipe, checkpoints: Cache) -> list[Problem]:
    shared = dataset.labels, len(dataset.classes), recipe.trainer, recipe.batches, recipe.optimizer
    return [
        Problem(dataset.examples(features, recipe), *shared, dataset.workspace.cache, checkpoints, recipe.seed)
        for features, _ in recipe.branches
    ]


def evaluate(dataset: Dataset, recipe: Recipe, folds: Sequence[Fold], checkpoints: Cache) -> list[Tested]:
    """All folds' networks are fitted in one go, so that they can share stacks and cores."""
    problems = problems_of(dataset, recipe, checkpoints)
    inner = [
        dataset.splitter.validation_folds(fold, recipe.split.validation_folds)[: recipe.trainer.members]
        for fold in folds
    ]
    validated, members = [], []
    for (_, model), problem in zip(recipe.branches, problems, strict=True):
        counts = [len(own) if model.refits else recipe.trainer.members for own in inner]
        jobs = [
            job_for(problem, *own[member % len(own)], [recipe.seed, member])
            for own, count in zip(inner, counts, strict=True)
            for member in range(count)
        ]
        fits = iter(fit_jobs(model, problem, jobs, dataset.workspace.workers, "Training"))
        validated.append(by_fold := [list(islice(fits, count)) for count in counts])
        if model.refits:
            jobs = [
                job_for(problem, fold.train, NOTHING, [recipe.seed], _median_stop(own))
                for fold, own in zip(folds, by_fold, strict=True)
            ]
            by_fold = [[fit] for fit in fit_jobs(model, problem, jobs, dataset.workspace.workers, "Refitting")]
        members.append(by_fold)

    results, examples = [], [problem.examples for problem in problems]
    for index, (fold, own) in enumerate(zip(folds, inner, strict=True)):
        fits_by_branch = [branch[index] for branch in validated]
        items = np.concatenate([part.held_out for part in own])
        logits = np.stack([_out_of_fold(fits, len(own)) for fits in fits_by_branch])
        classifier = _calibrated(
            dataset, recipe, _branches(recipe, problems, [branch[index] for branch in members]), items, logits
        )
        score = uar(dataset.labels[items], classifier.calibration.probabilities(logits).argmax(1))
        results.append(
            Tested(fold, classifier, examples, fits_by_branch, score, classifier.logits(examples, fold.held_out))
        )
    return results


def final_classifier(dataset: Dataset, recipe: Recipe, results: Sequence[Tested], checkpoints: Cache) -> Classifier:
    """The one that was tested or, after cross-validation, a refit on all the data."""
    if len(results) == 1:
        return results[0].classifier
    problems, everything, members = problems_of(dataset, recipe, checkpoints), np.arange(len(dataset.items)), []
    for index, ((_, model), problem) in enumerate(zip(recipe.branches, problems, strict=True)):
        stop = _median_stop([fit for result in results for fit in result.fits[index]])
        count = 1 if model.refits else recipe.trainer.members
        jobs = [job_for(problem, everything, NOTHING, [recipe.seed, member], stop) for member in range(count)]
        members.append(fit_jobs(model, problem, jobs, dataset.workspace.workers, "Refitting on all the data"))
    items = np.concatenate([result.fold.held_out for result in results])
    logits = np.concatenate([result.logits for result in results], 1)
    return _calibrated(dataset, recipe, _branches(recipe, problems, members), items, logits)


def _median_stop(fits: Sequence[Fit]) -> float:
    return sorted(fit.stop for fit in fits)[len(fits) // 2]


def _out_of_fold(fits: Sequence[Fit], folds: int) -> np.ndarray:
    """Members that were validated on the same fold are averaged, as they will be in use."""
    return np.concatenate([np.mean([fit.logits for fit in fits[fold::folds]], 0) for fold in range(folds)])


def _branches(recipe: Recipe, problems: Sequence[Problem], members: Sequence[Sequence[Fit]]) -> list[Branch]:
    return [
        Branch(features.pinned(), problem.examples.layout, model, problem.classes, [fit.state for fit in fits])
        for (features, model), problem, fits in zip(recipe.branches, problems, members, strict=True)
    ]


def _calibrated(
    dataset: Dataset, recipe: Recipe, branches: list[Branch], items: np.ndarray, logits: np.ndarray
) -> Classifier:
    labels = dataset.labels[items]
    calibration = fit_calibration(
        logits, labels, class_weights(labels, len(dataset.classes), recipe.trainer.balance)[labels]
    )
    classifier = Classifier(
        dataset.classes, branches, calibration, rule := recipe.scenario.stress_rule(dataset.classes)
    )
    if rule is None or recipe.scenario.target == "stress":
        return classifier
    counted = dataset.stress_labelled(items)
    threshold = best_threshold(rule.score(calibration.probabilities(logits))[counted], dataset.stress[items][counted])
    return replace(classifier, stress=structs.replace(rule, threshold=threshold))
