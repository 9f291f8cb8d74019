"""Reading stress from a classifier's probabilities."""

import numpy as np

from emotune.settings import Settings


class StressRule(Settings, frozen=True):
    classes: tuple[int, ...]
    """The stress score is the sum of these classes' probabilities."""
    threshold: float = 0.5

    def score(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities[:, list(self.classes)].sum(1)


def best_threshold(scores: np.ndarray, is_stress: np.ndarray) -> float:
    """The threshold of highest UAR, midway between two scores."""
    from sklearn.metrics import roc_curve

    if is_stress.all() or not is_stress.any():
        return 0.5
    false_alarms, hits, thresholds = roc_curve(is_stress, scores, drop_intermediate=False)
    best = int((hits - false_alarms).argmax())
    return float(thresholds[best : best + 2].mean()) if 0 < best < len(thresholds) - 1 else 0.5
