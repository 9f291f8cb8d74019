"""The fitted first stage of a network: a scaler for numbers, a vocabulary for tokens.

Tensors have a leading dimension of members, so that each fold of a stack keeps its own.
"""

import numpy as np
import torch
from torch import Tensor, nn

from emotune.features.examples import Examples
from emotune.features.feature_set import Layout

CLIP_DEVIATIONS = 5.0
MIN_DOCUMENTS = 2
MAX_VOCABULARY = 200_000
PAST_EVERY_TOKEN = 2**63 - 1


class Preprocessor(nn.Module):
    width: int
    """What the body is sized by: columns, or vocabulary entries."""

    def fit(self, examples: Examples, rows: np.ndarray) -> None:
        raise NotImplementedError


class Scaler(Preprocessor):
    mean: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.register_buffer("mean", torch.zeros(1, 1, 1, width))
        self.register_buffer("scale", torch.ones(1, 1, 1, width))

    def fit(self, examples: Examples, rows: np.ndarray) -> None:
        steps = examples.steps_of(rows)
        blocks = np.array_split(steps, 1 + len(steps) * self.width // 2**22)  # no second copy of all the features
        mean = sum(examples.values[block].sum(0, np.float64) for block in blocks) / len(steps)
        deviation = np.sqrt(sum(np.square(examples.values[block] - mean).sum(0) for block in blocks) / len(steps))
        self.mean.copy_(torch.as_tensor(mean))
        varies = deviation > 1e-8 + 1e-6 * np.abs(mean)  # by more than float32's rounding
        self.scale.copy_(torch.as_tensor(varies / deviation.clip(1e-8)))

    def forward(self, features: Tensor) -> Tensor:
        return ((features - self.mean) * self.scale).clamp(-CLIP_DEVIATIONS, CLIP_DEVIATIONS)


class Vocabulary(Preprocessor):
    """Maps a token to its rank from 1, or to 0 when it is unknown or padding."""

    tokens: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("tokens", torch.tensor([[0, PAST_EVERY_TOKEN]]))
        self.width = 2
        self.documents = np.zeros(2)

    def fit(self, examples: Examples, rows: np.ndarray) -> None:
        occurrences = examples.values[examples.steps_of(rows)]
        tokens, ranks = np.unique(occurrences.ravel(), return_inverse=True)
        document = np.repeat(np.arange(len(rows)), examples.lengths[rows] * occurrences.shape[1])
        pairs = np.sort(document * len(tokens) + ranks)
        counts = np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] % len(tokens))
        commonest = np.argsort(-counts, kind="stable")[:MAX_VOCABULARY]
        kept = np.sort(commonest[counts[commonest] >= MIN_DOCUMENTS])
        self.tokens = torch.from_numpy(np.concatenate([[0], tokens[kept], [PAST_EVERY_TOKEN]]))[None]
        self.documents = np.concatenate([[0], counts[kept], [0]])
        self.width = len(kept) + 2

    def forward(self, features: Tensor) -> Tensor:
        flat = features.flatten(1)
        ranks = _bisect(self.tokens, flat) if torch.jit.is_tracing() else torch.searchsorted(self.tokens, flat)
        return (ranks * (self.tokens.gather(1, ranks) == flat)).view_as(features)


def _bisect(table: Tensor, values: Tensor) -> Tensor:
    """The last place in `table` that holds at most each value. ONNX has no searchsorted."""
    size = int(table.shape[1])
    places = torch.zeros_like(values)
    for bit in reversed(range(size.bit_length())):
        further = (places + 2**bit).clamp(max=size - 1)
        places = torch.where(table.gather(1, further) <= values, further, places)
    return places


def preprocessor_for(layout: Layout) -> Preprocessor:
    return Vocabulary() if layout.kind == "tokens" else Scaler(layout.width)
