"""One vector for each window, as the linear model and the SVM read their input."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from emotune.features.examples import Examples
from emotune.features.feature_set import Layout
from emotune.models.layers import masked_mean, step_mask
from emotune.models.model import State
from emotune.models.preprocessors import Preprocessor, Vocabulary

Solution = tuple[np.ndarray, np.ndarray]
"""Coefficients (outputs, columns) and intercepts."""
Rows = slice | np.ndarray


def pool(layout: Layout, features: Tensor, lengths: Tensor) -> Tensor:
    """A sequence gives its mean and deviation. Rows come out about unit length, so one range of C suits any width."""
    vectors = features[:, 0]
    if layout.kind == "sequence":
        mask = step_mask(lengths, features.shape[1])
        mean = masked_mean(features, mask)
        vectors = torch.cat([mean, masked_mean((features - mean[:, None]).square(), mask).sqrt()], 1)
    return vectors / layout.width**0.5


def token_weights(idf: Tensor, ranks: Tensor) -> Tensor:
    weights = idf[ranks]
    return weights / weights.square().sum(1, keepdim=True).sqrt().clamp(min=1e-6)


class LinearBody(nn.Module):
    weight: Tensor
    bias: Tensor
    idf: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.layout = layout
        for name in ("weight", "bias", "idf") if layout.kind == "tokens" else ("weight", "bias"):
            self.register_buffer(name, torch.zeros(0))

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        if self.layout.kind != "tokens":
            return pool(self.layout, features, lengths) @ self.weight + self.bias
        ranks = features.flatten(1)
        return (self.weight[ranks] * token_weights(self.idf, ranks)[..., None]).sum(1) + self.bias


def linear_state(solutions: Iterable[Solution]) -> State:
    weights, biases = zip(*((coefficients.T, intercepts) for coefficients, intercepts in solutions), strict=True)
    weight, bias = (torch.tensor(np.hstack(parts)).float().contiguous() for parts in (weights, biases))
    return {"weight": weight, "bias": bias}


def class_solution(classifier: Any) -> Solution:
    """scikit-learn keeps a single row for two classes."""
    signs = np.array([-0.5, 0.5] if len(classifier.coef_) == 1 else [1.0])
    return classifier.coef_ * signs[:, None], classifier.intercept_ * signs


def around_gaps(targets: np.ndarray, solve: Callable[[Rows, np.ndarray], Iterable[Solution]]) -> list[Solution]:
    """A solution for each C. `solve` gets the rows and the targets of each set of outputs with the same gaps."""
    by_gaps: dict[bytes, list[int]] = {}
    for output, column in enumerate(np.isnan(targets).T):
        by_gaps.setdefault(column.tobytes(), []).append(output)
    paths = []
    for outputs in by_gaps.values():
        is_known = ~np.isnan(targets[:, outputs[0]])
        rows = slice(None) if is_known.all() else np.flatnonzero(is_known)  # a slice copies no matrix
        paths.append(solve(rows, targets[rows][:, outputs]))
    order = np.argsort(np.concatenate([*by_gaps.values()]))
    return [
        (np.vstack([own[0] for own in parts])[order], np.hstack([own[1] for own in parts])[order])
        for parts in zip(*paths, strict=True)
    ]


def design_matrix(preprocessor: Preprocessor, examples: Examples, rows: np.ndarray) -> tuple[Any, State]:
    """What the body will see for these rows, and any part of its state that this fixes."""
    size = max(1, 2**21 // (int(examples.lengths.max()) * examples.layout.width))
    padded = (examples.padded(rows[start : start + size]) for start in range(0, len(rows), size))
    batches = ((preprocessor(features[None])[0], lengths) for features, lengths in padded)
    if not isinstance(preprocessor, Vocabulary):
        return torch.cat([pool(examples.layout, *batch) for batch in batches]).numpy(), {}
    from scipy import sparse

    idf = torch.tensor(
        (preprocessor.documents > 0) * (1 + np.log((1 + len(rows)) / (1 + preprocessor.documents)))
    ).float()
    blocks = []
    for features, _ in batches:
        ranks = features.flatten(1)
        places = ranks.nonzero()[:, 0].int().numpy(), ranks[ranks > 0].int().numpy()
        weights = token_weights(idf, ranks)[ranks > 0].double().numpy()
        blocks.append(sparse.csr_matrix((weights, places), (len(ranks), preprocessor.width)))
    return sparse.vstack(blocks), {"idf": idf}


def with_blank_rows(matrix: Any, count: int) -> Any:
    if isinstance(matrix, np.ndarray):
        return np.pad(matrix, ((0, count), (0, 0)))
    matrix.resize(matrix.shape[0] + count, matrix.shape[1])
    return matrix
