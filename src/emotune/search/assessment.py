"""Testing a search's winners, and the default beside them."""

from collections.abc import Sequence
from typing import Any

from emotune.dataset.dataset import Dataset
from emotune.evaluation.experiment import Experiment
from emotune.evaluation.headline import headline_score, paired_gain
from emotune.evaluation.protocol import evaluate, final_classifier
from emotune.evaluation.results import Results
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
    gain, low, high = (0.0, 0.0, 0.0) if untuned is tuned else paired_gain(untuned.answers, tuned.answers)[:3]
    return {
        "gain": gain,
        "gain_ci": [low, high],
        f"default_test_{dataset.task.metric}": headline_score(untuned.answers),
        "kept_default": untuned is tuned,
    }
