"""A linear classifier: ridge regression on numbers, logistic regression on TF-IDF."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import nn

from emotune.features.feature_set import Layout
from emotune.models.model import SolvedModel, State
from emotune.models.pooled import LinearBody, linear_state
from emotune.settings import Positive


class Linear(SolvedModel, frozen=True):
    c: Positive | None
    """None chooses it on validation data."""

    def body(self, layout: Layout, width: int, classes: int) -> nn.Module:
        return LinearBody(layout)

    def candidates(self, layout: Layout) -> Sequence[float]:
        return (
            [self.c] if self.c else (0.1, 0.3, 1, 3, 10) if layout.kind == "tokens" else (0.03, 0.1, 0.3, 1, 3, 10, 30)
        )

    def solve(self, matrix: Any, labels: np.ndarray, weights: np.ndarray, classes: int, cs: Sequence[float]) -> State:
        if isinstance(matrix, np.ndarray):
            return _ridge_path(matrix, np.eye(classes)[labels], weights, cs)
        from sklearn.linear_model import LogisticRegression

        solver = LogisticRegression(max_iter=300, warm_start=True)
        fitted = (solver.set_params(C=c).fit(matrix, labels, weights) for c in cs)
        return linear_state((model.coef_, model.intercept_) for model in fitted)


def _ridge_path(matrix: np.ndarray, targets: np.ndarray, weights: np.ndarray, cs: Sequence[float]) -> State:
    """One Gram matrix, on the shorter side, serves every C."""
    from scipy.linalg import cho_factor, cho_solve

    weights = weights.astype(matrix.dtype)
    centre, offset = np.average(matrix, 0, weights), np.average(targets, 0, weights)
    x, y = (matrix - centre) * np.sqrt(weights)[:, None], (targets - offset) * np.sqrt(weights)[:, None]
    is_wide = x.shape[1] > x.shape[0]
    gram, right = (x @ x.T, y) if is_wide else (x.T @ x, x.T @ y.astype(x.dtype))
    solutions = []
    for c in cs:
        solution = cho_solve(cho_factor(gram + np.eye(len(gram)) / c, check_finite=False), right)
        coefficients = x.T @ solution.astype(x.dtype) if is_wide else solution
        solutions.append((coefficients.T, offset - centre @ coefficients))
    return linear_state(solutions)
