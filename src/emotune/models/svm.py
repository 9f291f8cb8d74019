"""A support vector machine, one class against the rest."""

from collections.abc import Sequence
from itertools import product
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from emotune.errors import UserError
from emotune.features.feature_set import Layout
from emotune.models.model import SolvedModel, State
from emotune.models.pooled import LinearBody, linear_state, pool
from emotune.settings import Positive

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
            return linear_state((model.coef_, model.intercept_) for model in fitted)
        if len(matrix) > MAX_KERNEL_ROWS:
            raise UserError(f"The RBF kernel takes at most {MAX_KERNEL_ROWS:,} examples. Use model.kernel=linear.")
        vectors = torch.from_numpy(matrix)
        gram = rbf(vectors, vectors, self.gamma).double().numpy()  # or each fit would convert it again
        duals, intercepts = np.zeros((len(cs) * classes, len(matrix))), np.zeros(len(cs) * classes)
        for output, (c, label) in enumerate(product(cs, range(classes))):
            machine = SVC(C=c, kernel="precomputed").fit(gram, labels == label, weights)
            duals[output, machine.support_], intercepts[output] = machine.dual_coef_[0], machine.intercept_[0]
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
