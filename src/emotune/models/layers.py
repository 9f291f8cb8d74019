"""Table III's activations and initialisers, by their Keras names, and layers that hold many members."""

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

Activation = Literal["sigmoid", "tanh", "relu", "leaky_relu", "selu", "linear", "softmax"]
Initialiser = Literal["random_uniform", "glorot_uniform", "lecun_uniform", "truncated_normal", "orthogonal"]

ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "relu": torch.relu,
    "leaky_relu": lambda x: nn.functional.leaky_relu(x, 0.2),
    "selu": torch.selu,
    "linear": lambda x: x,
    "softmax": lambda x: x.softmax(-1),
}


def _uniform(weights: Tensor, limit: float) -> Tensor:
    return weights.uniform_(-limit, limit)


INITIALISERS: dict[Initialiser, Callable[[Tensor, int, int], Tensor]] = {
    "random_uniform": lambda w, fan_in, fan_out: _uniform(w, 0.05),
    "glorot_uniform": lambda w, fan_in, fan_out: _uniform(w, math.sqrt(6 / (fan_in + fan_out))),
    "lecun_uniform": lambda w, fan_in, fan_out: _uniform(w, math.sqrt(3 / fan_in)),
    "truncated_normal": lambda w, fan_in, fan_out: nn.init.trunc_normal_(w, std=0.05, a=-0.1, b=0.1),
    "orthogonal": lambda w, fan_in, fan_out: nn.init.orthogonal_(w),
}


def kernel(init: Initialiser, inputs: int, outputs: int, width: int = 1) -> Tensor:
    """(width * inputs, outputs). Both of a convolution's fans count its width."""
    return INITIALISERS[init](torch.empty(width * inputs, outputs), width * inputs, width * outputs)


def step_mask(lengths: Tensor, steps: int) -> Tensor:
    """(..., steps, 1), true within each length."""
    return (torch.arange(steps, device=lengths.device) < lengths.unsqueeze(-1)).unsqueeze(-1)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum(-2) / mask.sum(-2).clamp(min=1)


class Fusable(nn.Module):
    fused = False
    """Training turns this on for the CPU. Prediction, GPUs and ONNX run torch's own operators on the same weights."""


class Dense(nn.Module):
    def __init__(self, init: Initialiser, inputs: int, outputs: int) -> None:
        super().__init__()
        self.kernel = nn.Parameter(kernel(init, inputs, outputs)[None])
        self.bias = nn.Parameter(torch.zeros(1, 1, outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, inputs, self.kernel)


class MemberDropout(nn.Module):
    """Dropout whose masks depend only on a member's seed and the step, so a member trains alike in any stack.

    Each mask is a slice, at a random offset, of draws made once: fresh draws would cost more than the layers do.
    """

    OFFSETS = 2**16

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self.seeds: list[list[int]] = [[0]]
        self.batch_size = 0
        self.draws = torch.zeros(1, 0)
        self.offsets = np.random.default_rng(0)

    def begin_epoch(self, seeds: list[int], site: int, epoch: int, rank: int = 0, batch_size: int = 0) -> None:
        self.seeds, self.batch_size = [[seed, site] for seed in seeds], batch_size
        self.offsets = np.random.default_rng([site, epoch, rank])

    def mask(self, members: int, shape: tuple[int, ...], device: torch.device) -> Tensor:
        size = math.prod(shape)
        if self.draws.shape[1] < self.OFFSETS + size:
            kept = [
                np.random.default_rng(seed).random(self.OFFSETS + 2 * size, np.float32) >= self.rate
                for seed in self.seeds
            ]
            self.draws = torch.from_numpy(np.stack(kept)).to(device) / (1 - self.rate)
        return self.draws.narrow(1, int(self.offsets.random() * self.OFFSETS), size).view(members, *shape)

    def forward(self, inputs: Tensor) -> Tensor:
        """(members, batch, units) or (members, batch, steps, units)."""
        if not self.training or not self.rate:
            return inputs
        if inputs.dim() == 3:
            return inputs * self.mask(len(inputs), inputs.shape[1:], inputs.device).to(inputs.dtype)
        members, batch, steps, units = inputs.shape
        # Steps outermost, and a full batch, so that padding to another member's size leaves the mask as it was.
        mask = self.mask(members, (steps, max(batch, self.batch_size), units), inputs.device)
        return inputs * mask[:, :, :batch].transpose(1, 2).to(inputs.dtype)


def _member_of(ranks: Tensor) -> Tensor:
    return torch.arange(ranks.shape[0], device=ranks.device).view(-1, *[1] * (ranks.dim() - 1))


def look_up(table: Tensor, ranks: Tensor) -> Tensor:
    """Each member's own rows of (members, vocabulary, units)."""
    return nn.functional.embedding(ranks + _member_of(ranks) * table.shape[1], table.flatten(0, 1))


class SparseLookup(torch.autograd.Function):
    """`look_up` with a gradient that lists only the rows used, so that a step never visits the rest."""

    @staticmethod
    def forward(context: Any, table: Tensor, ranks: Tensor) -> Tensor:
        context.ranks, context.shape = ranks, table.shape
        return look_up(table, ranks)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        known = context.ranks > 0  # row 0, for unknown words and padding, stays zero
        places = torch.stack([_member_of(context.ranks).expand_as(known)[known], context.ranks[known]])
        return torch.sparse_coo_tensor(places, gradient[known], context.shape, check_invariants=False), None
