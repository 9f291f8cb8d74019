"""What a model gets from how the clips were recorded, without hearing the speech."""

from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from emotune.dataset.audit.findings import Finding
from emotune.dataset.dataset import Dataset
from emotune.dataset.splits import Fold
from emotune.tasks.concordance import ccc
from emotune.tasks.scores import shown, uar

MEASURES = {"level": "dB", "duration": "s", "bandwidth": "Hz", "noise floor": "dB"}
# Emotion does change level and pace, so they are a shortcut only when they give most of what the model has.
SHARE_OF_GAIN, LEAST_GAIN = 0.7, 0.1
# Or when one measure all but sorts two classes.
SORTING_AUC, SORTED_ITEMS = 0.997, 15


def measures_of(dataset: Dataset) -> np.ndarray | None:
    """(items, `MEASURES`), if every item has a recording."""
    clips = [clip for clip in dataset.clips if clip]
    if len(clips) < len(dataset.items) or len(dataset.labelled) < len(clips):
        return None
    return np.array([(clip.level_db, clip.seconds, clip.bandwidth_hz, clip.noise_floor_db) for clip in clips])


def shortcut_scores(dataset: Dataset, folds: Sequence[Fold]) -> dict[str, float] | None:
    """Of a linear model on the measures and their squares, under the same folds as the model."""
    from sklearn.preprocessing import RobustScaler

    if (measures := measures_of(dataset)) is None:
        return None
    guess, guesses = _guessed_classes if dataset.task.chooses else _guessed_ratings, []
    for train, held_out in folds:
        scaled = RobustScaler(quantile_range=(10, 90)).fit(measures[train]).transform(measures).clip(-2, 2)
        columns = np.hstack([scaled, scaled**2])
        guesses.append(guess(columns[train], dataset.labels[train], columns[held_out]))
    labels, predicted = dataset.labels[np.concatenate([fold.held_out for fold in folds])], np.concatenate(guesses)
    if not dataset.task.chooses:
        return {"ccc": ccc(labels, predicted)}
    return {"uar": uar(labels, predicted), "accuracy": float(np.mean(labels == predicted))}


def _guessed_classes(columns: np.ndarray, labels: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=10, class_weight="balanced", max_iter=500).fit(columns, labels).predict(unseen)


def _guessed_ratings(columns: np.ndarray, labels: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    from sklearn.linear_model import Ridge

    guesses = np.zeros((len(unseen), labels.shape[1]))
    for own, ratings in zip(guesses.T, labels.T, strict=True):
        if (known := ~np.isnan(ratings)).any():
            own[:] = Ridge().fit(columns[known], ratings[known]).predict(unseen)
    return guesses


def shortcut(dataset: Dataset, of_shortcut: float, of_model: float) -> Iterator[Finding]:
    chance, metric = dataset.task.chance, dataset.task.metric
    is_most = of_shortcut - chance > max(LEAST_GAIN, SHARE_OF_GAIN * (of_model - chance))
    if (sorted_pairs := list(_sorted_pairs(dataset)) if dataset.task.chooses else []) or is_most:
        message = (
            f"Level, duration, bandwidth and noise floor alone score {shown(metric, of_shortcut)} {metric.upper()}, "
            f"against the model's {shown(metric, of_model)} and {shown(metric, chance)} by chance."
        )
        message += f" The {sorted_pairs[0]}." if sorted_pairs else ""
        yield Finding("shortcut", f"{message} A model may learn the recording instead of the speech.", sorted_pairs)


def _sorted_pairs(dataset: Dataset) -> Iterator[str]:
    measures, classes = measures_of(dataset), dataset.task.names
    assert measures is not None
    common = np.flatnonzero(np.bincount(dataset.labels) >= SORTED_ITEMS).tolist()
    for name, values in zip(MEASURES, measures.T, strict=True):
        ordered = {label: np.sort(values[dataset.labels == label]) for label in common}
        for low, high in permutations(common, 2):
            if np.searchsorted(ordered[low], ordered[high]).mean() / len(ordered[low]) > SORTING_AUC:
                yield f"{name} of {classes[high]} is nearly always above that of {classes[low]}"
