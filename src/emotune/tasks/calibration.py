"""Fitting probabilities to held-out data."""

import numpy as np

from emotune.settings import Settings

# In items' worth of evidence. They keep a small or perfectly separated validation set from giving extreme values.
WEIGHT_PRIOR, BIAS_PRIOR = 0.1, 20.0


class Calibration(Settings, frozen=True):
    weights: tuple[float, ...]
    """An inverse temperature for each branch."""
    bias: tuple[float, ...]

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """From (branches, items, classes)."""
        combined = np.tensordot(self.weights, logits, 1) + self.bias
        exponentials = np.exp(combined - combined.max(1, keepdims=True))
        return exponentials / exponentials.sum(1, keepdims=True)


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
