"""Scores, and their bootstrap intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from emotune.corpora.labels import STRESS

BASELINES = ("0", "no", "false", "neutral", "calm")
RESAMPLES = 2000
MIN_SPEAKERS = 5
CALIBRATION_BINS = 10


def uar(labels: np.ndarray, predicted: np.ndarray) -> float:
    """Mean recall of the classes that occur."""
    counts = np.bincount(labels)
    return float((np.bincount(labels, labels == predicted)[counts > 0] / counts[counts > 0]).mean())


def confusion(labels: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    return np.bincount(labels * classes + predicted, minlength=classes**2).reshape(classes, classes)


def scores(
    labels: np.ndarray, predicted: np.ndarray, classes: Sequence[str], speakers: Sequence[str | None]
) -> dict[str, Any]:
    from sklearn.metrics import f1_score

    resampled, unit = bootstrap_uar(labels, (labels == predicted)[None], speakers)
    low, high = np.percentile(resampled[0], [2.5, 97.5]).tolist()
    # Resamples of a faultless test are all faultless. This is the exact binomial bound for no mistake in so many items.
    low = min(low, 0.025 ** (1 / len(labels)))
    counts = np.bincount(labels)
    result = {
        "uar": uar(labels, predicted),
        "uar_ci": [low, high],
        "uar_ci_over": unit,
        "accuracy": float(np.mean(labels == predicted)),
        "f1_macro": float(f1_score(labels, predicted, average="macro")),
        "f1_weighted": float(f1_score(labels, predicted, average="weighted")),
        "majority": {"uar": 1 / int(np.count_nonzero(counts)), "accuracy": float(counts.max() / len(labels))},
        "items": len(labels),
    }
    if len(classes) == 2:
        # The class that the task looks for: stress, or the one that is not a negation or a baseline.
        ranks = [(name == STRESS, not name.startswith("non_"), name not in BASELINES) for name in classes]
        positive = int(ranks[1] > ranks[0])
        result["f1"] = float(f1_score(labels, predicted, pos_label=positive, zero_division=0))
    return result


def bootstrap_uar(labels: np.ndarray, correct: np.ndarray, speakers: Sequence[str | None]) -> tuple[np.ndarray, str]:
    """UAR (systems, resamples) from `correct` (systems, items), on resamples that the systems share, and their unit."""
    if all(speakers) and len(set(speakers)) >= MIN_SPEAKERS:
        unit, unit_of = "speakers", np.unique(np.array(speakers), return_inverse=True)[1]
        copies = members = np.ones(unit_of.max() + 1)
    else:  # clips alike in class and outcome are interchangeable, so a draw of their counts is a draw of clips
        _, unit_of, copies = np.unique(np.vstack([labels, correct]), axis=1, return_inverse=True, return_counts=True)
        unit, members = "clips", copies
    tallies = np.zeros((1 + len(correct), len(copies), labels.max() + 1))
    for tally, values in zip(tallies, [np.ones(len(labels)), *correct], strict=True):
        np.add.at(tally, (unit_of, labels), values / members[unit_of])
    random = np.random.default_rng(0)
    draws = (random.multinomial(int(copies.sum()), copies / copies.sum(), RESAMPLES // 20) for _ in range(20))
    totals = np.concatenate([draw @ tallies for draw in draws], 1)
    return (totals[1:] / totals[0].clip(1e-9)).sum(2) / (totals[0] > 0).sum(1), unit


def reliability(labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Rows of confidence, accuracy and share of the items, for each occupied bin of confidence."""
    confidence, correct = probabilities.max(1), probabilities.argmax(1) == labels
    bins = (confidence * CALIBRATION_BINS).astype(int).clip(max=CALIBRATION_BINS - 1)
    mass, *sums = (np.bincount(bins, weights * values) for values in (1, confidence, correct))
    return np.column_stack([*(total[mass > 0] / mass[mass > 0] for total in sums), mass[mass > 0] / mass.sum()])


def calibration_error(bins: np.ndarray) -> float:
    return float(np.abs(bins[:, 0] - bins[:, 1]) @ bins[:, 2])
