"""Fitting probabilities and the stress threshold to validation data."""

import numpy as np

from emotune.inference.classifier import Calibration

# In items' worth of evidence. They keep a small or perfectly separated validation set from giving extreme values.
WEIGHT_PRIOR, BIAS_PRIOR = 0.1, 20.0


def fit_calibration(logits: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Calibration:
    """Temperature scaling of (branches, items, classes), with a shrunken bias. No branch can count negatively."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    branches, _, classes = logits.shape
    centred = logits - logits.mean(2, keepdims=True)
    spreads = centred.std((1, 2)).clip(1e-9)
    scaled, targets = centred / spreads[:, None, None], np.eye(classes)[labels]
    priors = np.repeat([WEIGHT_PRIOR, BIAS_PRIOR], [branches, classes])

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(np.tensordot(values[:branches], scaled, 1) + values[branches:], 1)
        errors = (np.exp(logs) - targets) * weights[:, None]
        gradient = np.concatenate([(scaled * errors).sum((1, 2)), errors.sum(0)]) + priors * values
        return float(-(weights @ (logs * targets).sum(1)) + priors @ values**2 / 2), gradient

    bounds = [(1e-3, None)] * branches + [(None, None)] * classes
    found = minimize(loss, np.repeat([1.0, 0.0], [branches, classes]), jac=True, bounds=bounds).x
    return Calibration(tuple((found[:branches] / spreads).tolist()), tuple(found[branches:].tolist()))


def best_threshold(scores: np.ndarray, is_stress: np.ndarray) -> float:
    """The threshold of highest UAR, midway between two scores."""
    from sklearn.metrics import roc_curve

    if is_stress.all() or not is_stress.any():
        return 0.5
    false_alarms, hits, thresholds = roc_curve(is_stress, scores, drop_intermediate=False)
    best = int((hits - false_alarms).argmax())
    return float(thresholds[best : best + 2].mean()) if 0 < best < len(thresholds) - 1 else 0.5
