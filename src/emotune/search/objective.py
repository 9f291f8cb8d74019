"""A trial's score (the paper's Eq. 1): the mean UAR or CCC over folds of the development data, with racing."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from emotune.dataset.dataset import Dataset
from emotune.dataset.splits import Fold
from emotune.evaluation.cross_validation import cross_fit, setups_of
from emotune.evaluation.experiment import Experiment
from emotune.inference.predictor import MIN_CLIPS_PER_SPEAKER
from emotune.search.racing import Race
from emotune.training.setup import Pruner, Runtime


def cross_validate(
    dataset: Dataset,
    experiment: Experiment,
    folds: Sequence[Fold],
    test_items: np.ndarray,
    race: Race | None = None,
    members: int = 1,
) -> tuple[float, np.ndarray]:
    """The score, and the out-of-fold logits that it is from. Each fold gets `members` networks."""

    def mean_score(logits: Sequence[np.ndarray]) -> float:
        pairs = zip(folds, logits, strict=False)  # a race may look before every fold is fitted
        return float(np.mean([dataset.task.objective(dataset.labels[fold.held_out], own) for fold, own in pairs]))

    setups = setups_of(dataset, experiment, Runtime(dataset.workspace.cache), test_items)

    def judge(step: int, logits: Sequence[np.ndarray]) -> None:
        if race:
            race.judge(step, mean_score(logits))

    pruner = Pruner(race.steps if race else frozenset(), judge)
    (held_out,) = cross_fit(experiment, setups, [folds], members * len(folds), pruner)
    balance = experiment.training.trainer.balance
    combined = dataset.task.combined(dataset.labels[held_out.items], held_out.logits, balance)
    return mean_score(np.split(combined, np.cumsum([len(fold.held_out) for fold in folds])[:-1])), combined


def per_speaker_gain(
    dataset: Dataset, experiment: Experiment, folds: Sequence[Fold], test_items: np.ndarray, score: float
) -> float | None:
    """What subtracting each speaker's mean would add to `score`, where the data allows it."""
    speakers, is_speech = Counter(dataset.splitter.speakers), experiment.data.sources == {"audio"}
    if not is_speech or None in speakers or min(speakers.values()) < MIN_CLIPS_PER_SPEAKER:
        return None
    branches = tuple(replace(own, inputs=replace(own.inputs, per_speaker=True)) for own in experiment.branches)
    return cross_validate(dataset, replace(experiment, branches=branches), folds, test_items)[0] - score
