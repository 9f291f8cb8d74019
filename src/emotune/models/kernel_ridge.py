"""Ridge regression on one-hot targets with an RBF kernel: as accurate as the SVM, and one solve for all classes."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import nn

from emotune.errors import UserError
from emotune.features.feature_set import FeatureSet, Layout
from emotune.models.model import Model, SolvedModel, State
from emotune.models.pooled import Rows, Solution, around_gaps, linear_state
from emotune.models.svm import KERNEL_ROW_BUDGET, MAX_KERNEL_ROWS, KernelBody
from emotune.settings import Positive

ROW_BUDGET = 2 * KERNEL_ROW_BUDGET


class KernelRidge(SolvedModel, frozen=True):
    c: Positive | None
    gamma: Positive

    shares_work: ClassVar[bool] = True

    def branches(self, features: FeatureSet) -> list[tuple[FeatureSet, Model]]:
        if features.source == "text" and features.layout().kind == "tokens":
            raise UserError("model=kernel_ridge reads numbers, not tokens. Use model=linear.")
        return super().branches(features)

    def body(self, layout: Layout, width: int, classes: int) -> nn.Module:
        return KernelBody(layout, self.gamma)

    def candidates(self, layout: Layout) -> Sequence[float]:
        return [self.c] if self.c else (1, 4, 16)

    def row_budget(self, layout: Layout) -> float:
        return ROW_BUDGET

    def kernel(self, matrix: np.ndarray) -> np.ndarray:
        if len(matrix) > MAX_KERNEL_ROWS:
            raise UserError(f"The RBF kernel takes at most {MAX_KERNEL_ROWS:,} examples. Use model=linear.")
        kernel = matrix @ matrix.T  # NumPy computes only half of a symmetric product, and at twice torch's rate
        halves = kernel.diagonal() / 2
        kernel -= halves
        kernel -= halves[:, None]
        kernel *= 2 * self.gamma
        return np.exp(kernel, out=kernel)

    def solve(self, matrix: Any, labels: np.ndarray, weights: np.ndarray, classes: int, cs: Sequence[float]) -> State:
        return self.regress(matrix, np.eye(classes)[labels], weights, cs)

    def regress(self, matrix: Any, targets: np.ndarray, weights: np.ndarray, cs: Sequence[float]) -> State:
        solutions = ridge_path(self.kernel(matrix), targets, weights, cs)
        return linear_state(solutions) | {"support": torch.from_numpy(matrix)}


def ridge_path(kernel: np.ndarray, targets: np.ndarray, weights: np.ndarray, cs: Sequence[float]) -> list[Solution]:
    """For each C, the dual coefficients (outputs, rows), zero where a target has a gap, and the intercepts."""

    def solve(rows: Rows, known: np.ndarray) -> Iterator[Solution]:
        for duals, offset in _complete_path(kernel[rows][:, rows], known, weights[rows], cs):
            spread = np.zeros((len(offset), len(kernel)), kernel.dtype)
            spread[:, rows] = duals.T
            yield spread, offset

    return around_gaps(targets, solve)


def _complete_path(
    kernel: np.ndarray, targets: np.ndarray, weights: np.ndarray, cs: Sequence[float]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each C, the dual coefficients (rows, outputs) and an intercept that is not penalised."""
    from scipy.linalg import cho_factor, cho_solve

    right = np.column_stack([targets, np.ones(len(targets))]).astype(kernel.dtype)
    for c in cs:
        system = kernel.copy()
        system[np.diag_indices(len(system))] += 1 / (c * weights)
        solved = cho_solve(cho_factor(system.T, overwrite_a=True, check_finite=False), right, check_finite=False)
        offset = solved[:, :-1].sum(0) / solved[:, -1].sum()
        yield solved[:, :-1] - solved[:, -1:] * offset, offset
