"""Compiled forms of the two small operations on which torch spends longest in a CPU training step."""

from typing import Any

import numpy as np
import torch
from numba import njit, uint64
from torch import Tensor

from emotune.models.fused.lstm import HALF, ONE, OPTIONS, f32, tanh

SELU_SCALE, SELU_FLOOR = f32(1.0507009873554805), f32(1.7580993408473766)


@njit(cache=True, **OPTIONS)
def _selu(inputs: Any, outputs: Any, slopes: Any) -> None:
    for i in range(uint64(len(inputs))):
        x = inputs[i]
        half = tanh(HALF * (f32(0) if x > 0 else x))
        below = SELU_FLOOR * (half + half) / (ONE - half)  # exp(x) - 1, which torch computes one number at a time
        outputs[i] = SELU_SCALE * x if x > 0 else below
        slopes[i] = SELU_SCALE if x > 0 else below + SELU_FLOOR


class FusedSelu(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor) -> Tensor:
        outputs, context.slopes = np.empty((2, *inputs.shape), f32)
        _selu(inputs.detach().numpy().ravel(), outputs.ravel(), context.slopes.ravel())
        return torch.from_numpy(outputs)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return torch.from_numpy(gradient.numpy() * context.slopes)


@njit(cache=True, **OPTIONS)
def _gather(taps: Any, bias: Any, sums: Any) -> None:
    members, batch, steps, filters = sums.shape
    for k, b, t in np.ndindex(members, batch, steps):
        for f in range(uint64(filters)):
            before = taps[k, b, t - 1, 0, f] if t else f32(0)
            after = taps[k, b, t + 1, 2, f] if t + 1 < steps else f32(0)
            sums[k, b, t, f] = before + taps[k, b, t, 1, f] + after + bias[k, 0, 0, f]


@njit(cache=True, **OPTIONS)
def _scatter(sums: Any, taps: Any, bias: Any) -> None:
    members, batch, steps, filters = sums.shape
    for k, b, t in np.ndindex(members, batch, steps):
        for f in range(uint64(filters)):
            taps[k, b, t, 0, f] = sums[k, b, t + 1, f] if t + 1 < steps else f32(0)
            taps[k, b, t, 1, f] = sums[k, b, t, f]
            taps[k, b, t, 2, f] = sums[k, b, t - 1, f] if t else f32(0)
            bias[k, 0, 0, f] += sums[k, b, t, f]


class FusedTapSum(torch.autograd.Function):
    """Of (members, batch, steps, 3, filters), a step sums tap 0 of the step before, its own 1 and the next one's 2."""

    @staticmethod
    def forward(context: Any, taps: Tensor, bias: Tensor) -> Tensor:
        context.shapes = taps.shape, bias.shape
        sums = np.empty((*taps.shape[:3], taps.shape[4]), f32)
        _gather(taps.detach().numpy(), bias.detach().numpy(), sums)
        return torch.from_numpy(sums)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        taps, bias = np.empty(context.shapes[0], f32), np.zeros(context.shapes[1], f32)
        _scatter(gradient.contiguous().numpy(), taps, bias)
        return torch.from_numpy(taps), torch.from_numpy(bias)
