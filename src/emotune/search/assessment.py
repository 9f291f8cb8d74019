"""Testing a search's winners, and the default beside them."""

from collections.abc import Sequence
from typing import Any

from emotune.dataset.dataset import Dataset
from emotune.evaluation.experiment import Experiment
from emotune.evaluation.intervals import difference_interval
from emotune.evaluation.protocol import evaluate, final_classifier
from emotune.evaluation.results import Results
from emotune.tasks.scores import uar
from emotune.training.setup import Runtime


def assess_winners(dataset: Dataset, winners: Sequence[Experiment], runtime: Runtime) -> Results:
    """Each test fold meets only the winner of the search that never saw it. The last winner is the one to save."""
    *by_fold, experiment = winners
    results = evaluate(dataset, experiment, dataset.folds, runtime)
    classifier = final_classifier(dataset, experiment, results, runtime)
    for first, own in enumerate(by_fold):
        if own != experiment and by_fold.index(own) == first:
            places = [index for index, other in enumerate(by_fold) if other == own]
            tested = evaluate(dataset, own, [dataset.folds[index] for index in places], runtime)
            for index, result in zip(places, tested, strict=True):
                results[index] = result
    return Results(dataset, experiment, results, classifier)


def gain_over(default: Experiment, winners: Sequence[Experiment], tuned: Results, runtime: Runtime) -> dict[str, Any]:
    """On the same test items."""
    untuned, dataset = tuned, tuned.dataset
    if any(winner != default for winner in winners):
        folds = evaluate(dataset, default, dataset.folds, runtime)
        untuned = Results(dataset, default, folds, tuned.classifier)
    before, after = (uar(*results.answers[:2]) for results in (untuned, tuned))
    low, high = (0.0, 0.0) if untuned is tuned else difference_interval(untuned.answers, tuned.answers)[:2]
    return {
        "gain": after - before,
        "gain_ci": [low, high],
        "default_test_uar": before,
        "kept_default": untuned is tuned,
    }
