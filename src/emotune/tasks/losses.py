"""Table III's four losses as Keras defines them, from logits and (possibly smoothed) one-hot targets."""

from collections.abc import Callable
from typing import Literal

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

Loss = Literal["binary_crossentropy", "categorical_crossentropy", "hinge", "mae"]

LOSSES: dict[Loss, Callable[[Tensor, Tensor], Tensor]] = {
    "binary_crossentropy": lambda logits, y: binary_cross_entropy_with_logits(logits, y, reduction="none").mean(-1),
    "categorical_crossentropy": lambda logits, y: (logits.log_softmax(-1) * -y).sum(-1),
    "hinge": lambda logits, y: (1 - (2 * y - 1) * logits.softmax(-1)).relu().mean(-1),
    "mae": lambda logits, y: (y - logits.softmax(-1)).abs().mean(-1),
}
