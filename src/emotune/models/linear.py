"""A linear model: ridge regression or, for classes on TF-IDF, logistic regression."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import nn

from emotune.features.feature_set import Layout
from emotune.models.model import SolvedModel, State
from emotune.models.pooled import LinearBody, Solution, around_gaps, class_solution, linear_state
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
            return self.regress(matrix, np.eye(classes)[labels], weights, cs)
        from sklearn.linear_model import LogisticRegression

        solver = LogisticRegression(max_iter=300, warm_start=True)
        fitted = (solver.set_params(C=c).fit(matrix, labels, weights) for c in cs)
        return linear_state(map(class_solution, fitted))

    def regress(self, matrix: Any, targets: np.ndarray, weights: np.ndarray, cs: Sequence[float]) -> State:
        path = _ridge_path if isinstance(matrix, np.ndarray) else _sparse_ridge_path
        return linear_state(around_gaps(targets, lambda rows, own: path(matrix[rows], own, weights[rows], cs)))


def _sparse_ridge_path(matrix: Any, targets: np.ndarray, weights: np.ndarray, cs: Sequence[float]) -> list[Solution]:
    from sklearn.linear_model import Ridge

    fitted = (Ridge(1 / c, solver="sparse_cg").fit(matrix, targets, weights) for c in cs)
    return [(np.atleast_2d(model.coef_), model.intercept_) for model in fitted]


def _ridge_path(matrix: np.ndarray, targets: np.ndarray, weights: np.ndarray, cs: Sequence[float]) -> list[Solution]:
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
    return solutions
