"""Choosing a search's winner, and testing it."""

from collections.abc import Sequence

from emotune.dataset.dataset import Dataset
from emotune.errors import UserError
from emotune.evaluation.experiment import Experiment
from emotune.evaluation.protocol import evaluate, final_classifier
from emotune.evaluation.results import Results
from emotune.search.study import Trial
from emotune.training.setup import Runtime


def winner(trials: Sequence[Trial]) -> Trial:
    if not (complete := [trial for trial in trials if trial.state == "complete"]):
        raise UserError("No trial ran to its end; trials.csv says why. Raise search.trials, or mend the space.")
    return max(complete, key=lambda trial: (trial.score, -trial.number))


def assess_winners(dataset: Dataset, winners: Sequence[Experiment], runtime: Runtime) -> Results:
    """Each test fold meets only the winner of the search that never saw it. The last winner is the one to save."""
    *by_fold, experiment = winners
    results = evaluate(dataset, experiment, dataset.folds, runtime)
    classifier = final_classifier(dataset, experiment, results, runtime)
    for index, own in enumerate(by_fold):
        if own != experiment:
            (results[index],) = evaluate(dataset, own, [dataset.folds[index]], runtime)
    return Results(dataset, experiment, results, classifier)
