"""Fitting probabilities and ratings to held-out data."""

import numpy as np

from emotune.settings import Settings

# In items' worth of evidence. They keep a small or perfectly separated validation set from giving extreme values.
WEIGHT_PRIOR, BIAS_PRIOR = 0.1, 20.0
# CCC is highest when estimates spread as widely as the truth. Least squares makes them r times as wide, so they are
# stretched, but no further than this: a model that knows nothing should answer with the mean.
MOST_STRETCH = 2.0


class Calibration(Settings, frozen=True):
    weights: tuple[float, ...]
    """An inverse temperature for each branch."""
    bias: tuple[float, ...]

    def estimates(self, logits: np.ndarray) -> np.ndarray:
        """Probabilities, from (branches, items, classes)."""
        combined = np.tensordot(self.weights, logits, 1) + self.bias
        exponentials = np.exp(combined - combined.max(1, keepdims=True))
        return exponentials / exponentials.sum(1, keepdims=True)


class RatingCalibration(Settings, frozen=True):
    weights: tuple[tuple[float, ...], ...]
    """(branches, targets)"""
    bias: tuple[float, ...]
    lowest: tuple[float, ...]
    highest: tuple[float, ...]
    """The ends of each scale, as far as the held-out ratings show them."""

    def estimates(self, logits: np.ndarray) -> np.ndarray:
        """Ratings, from (branches, items, targets)."""
        return ((np.array(self.weights)[:, None] * logits).sum(0) + self.bias).clip(self.lowest, self.highest)


AnyCalibration = Calibration | RatingCalibration


def fit_rating_line(logits: np.ndarray, ratings: np.ndarray) -> tuple[np.ndarray, float]:
    """One target's weights for (branches, items), and its bias. No branch can count negatively."""
    from scipy.optimize import nnls

    means = logits.mean(1)
    centred = logits.T - means
    weights = nnls(centred, ratings - ratings.mean())[0]
    weights *= min(MOST_STRETCH, ratings.std() / max((centred @ weights).std(), 1e-30))
    return weights, float(ratings.mean() - weights @ means)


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
