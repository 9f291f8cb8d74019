"""A support vector machine: one class against the rest, or a regression for each rating."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from emotune.errors import UserError
from emotune.features.feature_set import Layout
from emotune.models.model import SolvedModel, State
from emotune.models.pooled import LinearBody, class_solution, linear_state, pool
from emotune.settings import Positive
from emotune.tasks.losses import TUBE

# A kernel's cost grows with the square of its rows.
KERNEL_ROW_BUDGET, MAX_KERNEL_ROWS = 2_500, 20_000


class SVM(SolvedModel, frozen=True):
    kernel: Literal["linear", "rbf"]
    """Tokens always take the linear kernel."""
    c: Positive | None
    gamma: Positive

    def body(self, layout: Layout, width: int, classes: int) -> nn.Module:
        return (
            KernelBody(layout, self.gamma) if self.kernel == "rbf" and layout.kind != "tokens" else LinearBody(layout)
        )

    def row_budget(self, layout: Layout) -> float:
        return KERNEL_ROW_BUDGET if self.kernel == "rbf" else super().row_budget(layout)

    def candidates(self, layout: Layout) -> Sequence[float]:
        return [self.c] if self.c else (0.03, 0.1, 0.3, 1) if layout.kind == "tokens" else (0.1, 0.3, 1, 3, 10, 30)

    def solve(self, matrix: Any, labels: np.ndarray, weights: np.ndarray, classes: int, cs: Sequence[float]) -> State:
        from sklearn.svm import SVC, LinearSVC

        if self.kernel == "linear" or not isinstance(matrix, np.ndarray):
            fitted = (LinearSVC(C=c, dual=True, tol=0.01, random_state=0).fit(matrix, labels, weights) for c in cs)
            return linear_state(map(class_solution, fitted))

        def fit(gram: np.ndarray, c: float, label: int) -> tuple[Any, np.ndarray]:
            return SVC(C=c, kernel="precomputed").fit(gram, labels == label, weights), np.arange(len(gram))

        return self._machines(matrix, classes, cs, fit)

    def regress(self, matrix: Any, targets: np.ndarray, weights: np.ndarray, cs: Sequence[float]) -> State:
        from sklearn.svm import SVR, LinearSVR

        known = [np.flatnonzero(~np.isnan(column)) for column in targets.T]
        if self.kernel == "linear" or not isinstance(matrix, np.ndarray):
            fitted = (
                LinearSVR(C=c, epsilon=TUBE, tol=0.01, random_state=0).fit(matrix[rows], own[rows], weights[rows])
                for c, (rows, own) in product(cs, zip(known, targets.T, strict=True))
            )
            return linear_state((model.coef_[None], model.intercept_) for model in fitted)

        def fit(gram: np.ndarray, c: float, output: int) -> tuple[Any, np.ndarray]:
            rows, machine = known[output], SVR(C=c, kernel="precomputed", epsilon=TUBE, tol=0.01)
            block = gram if len(rows) == len(gram) else gram[np.ix_(rows, rows)]
            return machine.fit(block, targets[rows, output], weights[rows]), rows

        return self._machines(matrix, len(known), cs, fit)

    def _machines(
        self, matrix: np.ndarray, outputs: int, cs: Sequence[float], fit: Callable[..., tuple[Any, np.ndarray]]
    ) -> State:
        """`fit(gram, c, output)` gives one machine, and the rows that it was fitted on."""
        if len(matrix) > MAX_KERNEL_ROWS:
            raise UserError(f"The RBF kernel takes at most {MAX_KERNEL_ROWS:,} examples. Use model.kernel=linear.")
        vectors = torch.from_numpy(matrix)
        gram = rbf(vectors, vectors, self.gamma).double().numpy()  # or each fit would convert it again
        duals, intercepts = np.zeros((len(cs) * outputs, len(matrix))), np.zeros(len(cs) * outputs)
        for place, (c, output) in enumerate(product(cs, range(outputs))):
            machine, rows = fit(gram, c, output)
            duals[place, rows[machine.support_]], intercepts[place] = machine.dual_coef_[0], machine.intercept_[0]
        used = duals.any(0)
        return linear_state([(duals[:, used], intercepts)]) | {"support": torch.from_numpy(matrix[used])}


class KernelBody(LinearBody):
    support: Tensor

    def __init__(self, layout: Layout, gamma: float) -> None:
        super().__init__(layout)
        self.gamma = gamma
        self.register_buffer("support", torch.zeros(0))

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        return rbf(pool(self.layout, features, lengths), self.support, self.gamma) @ self.weight + self.bias


def rbf(left: Tensor, right: Tensor, gamma: float) -> Tensor:
    return (
        (left @ right.T).mul_(2).sub_(left.square().sum(1, keepdim=True)).sub_(right.square().sum(1)).mul_(gamma).exp_()
    )
