"""A classifier's scores. `evaluation.intervals` says how far they can be trusted."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from emotune.corpora.labels import STRESS

BASELINES = ("0", "no", "false", "neutral", "calm")
CALIBRATION_BINS = 10


def shown(metric: str, value: float) -> str:
    """A headline as it is written: UAR in percent, and CCC as a coefficient."""
    return f"{value:.1%}" if metric == "uar" else f"{value:.3f}"


def uar(labels: np.ndarray, predicted: np.ndarray) -> float:
    """Mean recall of the classes that occur. Searches call this too often to bear scikit-learn's checks."""
    counts = np.bincount(labels)
    return float((np.bincount(labels, labels == predicted)[counts > 0] / counts[counts > 0]).mean())


def scores(labels: np.ndarray, predicted: np.ndarray, classes: Sequence[str]) -> dict[str, Any]:
    from sklearn.metrics import f1_score

    counts = np.bincount(labels)
    result = {
        "uar": uar(labels, predicted),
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


def reliability(labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Rows of confidence, accuracy and share of the items, for each occupied bin of confidence."""
    confidence, correct = probabilities.max(1), probabilities.argmax(1) == labels
    bins = (confidence * CALIBRATION_BINS).astype(int).clip(max=CALIBRATION_BINS - 1)
    mass, *sums = (np.bincount(bins, weights * values) for values in (1, confidence, correct))
    return np.column_stack([*(total[mass > 0] / mass[mass > 0] for total in sums), mass[mass > 0] / mass.sum()])


def calibration_error(bins: np.ndarray) -> float:
    return float(np.abs(bins[:, 0] - bins[:, 1]) @ bins[:, 2])
