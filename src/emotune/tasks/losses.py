"""Table III's four losses as Keras defines them, and their counterparts for ratings."""

from collections.abc import Callable
from typing import Literal

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

Loss = Literal["binary_crossentropy", "categorical_crossentropy", "hinge", "mae"]

TUBE = 0.1
"""Errors within this many standard deviations cost nothing under the hinge, as in support vector regression."""

# From logits and targets that sum to 1.
LOSSES: dict[Loss, Callable[[Tensor, Tensor], Tensor]] = {
    "binary_crossentropy": lambda logits, y: binary_cross_entropy_with_logits(logits, y, reduction="none").mean(-1),
    "categorical_crossentropy": lambda logits, y: (logits.log_softmax(-1) * -y).sum(-1),
    "hinge": lambda logits, y: (1 - (2 * y - 1) * logits.softmax(-1)).relu().mean(-1),
    "mae": lambda logits, y: (y - logits.softmax(-1)).abs().mean(-1),
}
# From an error. The squared error is the cross-entropy of a normal distribution.
RATING_LOSSES: dict[Loss, Callable[[Tensor], Tensor]] = {
    "binary_crossentropy": lambda error: error.square(),
    "categorical_crossentropy": lambda error: error.square(),
    "hinge": lambda error: (error.abs() - TUBE).relu(),
    "mae": lambda error: error.abs(),
}
