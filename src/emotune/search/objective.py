"""A trial's score (the paper's Eq. 1): mean UAR over folds of the development data, with racing."""

from collections.abc import Sequence

import numpy as np

from emotune.dataset.dataset import Dataset
from emotune.dataset.splits import Fold
from emotune.evaluation.cross_validation import cross_fit, setups_of
from emotune.evaluation.experiment import Experiment
from emotune.search.racing import Race
from emotune.training.setup import Pruner, Runtime


def cross_validate(
    dataset: Dataset, experiment: Experiment, folds: Sequence[Fold], test_items: np.ndarray, race: Race
) -> float:
    def mean_score(logits: Sequence[np.ndarray]) -> float:
        pairs = zip(folds, logits, strict=False)  # a race may look before every fold is fitted
        return float(np.mean([dataset.task.objective(dataset.labels[fold.held_out], own) for fold, own in pairs]))

    setups = setups_of(dataset, experiment, Runtime(dataset.workspace.cache), test_items)
    pruner = Pruner(race.steps, lambda step, logits: race.judge(step, mean_score(logits)))
    (held_out,) = cross_fit(experiment, setups, [folds], pruner=pruner)
    logits = held_out.logits
    if len(logits) == 1:
        combined = logits[0]
    else:
        balance = experiment.training.trainer.balance
        combined = dataset.task.calibration(dataset.labels[held_out.items], logits, balance).probabilities(logits)
    return mean_score(np.split(combined, np.cumsum([len(fold.held_out) for fold in folds])[:-1]))
