"""The BiLSTM layer's forward and backward passes, for all members, as one compiled call each.

Sequences are packed step by step, longest first, so padding costs nothing and the live rows of a step are adjacent.
"""

from typing import Any

import numpy as np
import torch
from numba import njit, uint64
from torch import Tensor

OPTIONS: dict[str, Any] = {"fastmath": {"contract", "arcp", "nsz", "reassoc"}, "error_model": "numpy"}
f32 = np.float32
ONE, HALF = f32(1), f32(0.5)


@njit(**OPTIONS)
def tanh(x: Any) -> Any:
    """The 13/6 rational approximation that Eigen uses: accurate to float32, and it vectorises."""
    limit = f32(7.9053)
    x = limit if x > limit else x
    x = -limit if x < -limit else x
    s = x * x
    top = (f32(-2.76076847742355e-16) * s + f32(2.00018790482477e-13)) * s + f32(-8.60467152213735e-11)
    top = (top * s + f32(5.12229709037114e-08)) * s + f32(1.48572235717979e-05)
    top = (top * s + f32(6.37261928875436e-04)) * s + f32(4.89352455891786e-03)
    bottom = (f32(1.19825839466702e-06) * s + f32(1.18534705686654e-04)) * s + f32(2.26843463243900e-03)
    return x * top / (bottom * s + f32(4.89352518554385e-03))


@njit(**OPTIONS)
def _activate(
    count: int, gates: Any, recurrent: Any, bias: Any, before: Any, cell: Any, squashed: Any, hidden: Any
) -> None:
    """One step of `count` cells. Unsigned indices spare the checks for negative ones, which block vectorising."""
    for unit in range(uint64(count)):
        i = uint64(4) * unit
        f, c, o = i + uint64(1), i + uint64(2), i + uint64(3)
        admit = HALF + HALF * tanh(HALF * (gates[i] + recurrent[i] + bias[i]))
        keep = HALF + HALF * tanh(HALF * (gates[f] + recurrent[f] + bias[f]))
        candidate = tanh(gates[c] + recurrent[c] + bias[c])
        emit = HALF + HALF * tanh(HALF * (gates[o] + recurrent[o] + bias[o]))
        state = keep * before[unit] + admit * candidate
        output = tanh(state)
        gates[i], gates[f], gates[c], gates[o] = admit, keep, candidate, emit
        cell[unit], squashed[unit], hidden[unit] = state, output, emit * output


@njit(**OPTIONS)
def _differentiate(
    count: int, gates: Any, before: Any, squashed: Any, above: Any, later: Any, carry: Any, out: Any
) -> None:
    for unit in range(uint64(count)):
        i = uint64(4) * unit
        f, c, o = i + uint64(1), i + uint64(2), i + uint64(3)
        admit, keep, candidate, emit, output = gates[i], gates[f], gates[c], gates[o], squashed[unit]
        hidden = above[unit] + later[unit]
        state = carry[unit] + hidden * emit * (ONE - output * output)
        out[i] = state * candidate * admit * (ONE - admit)
        out[f] = state * before[unit] * keep * (ONE - keep)
        out[c] = state * admit * (ONE - candidate * candidate)
        out[o] = hidden * output * emit * (ONE - emit)
        carry[unit] = state * keep


@njit(**OPTIONS)
def _copy(count: int, source: Any, source_at: int, target: Any, target_at: int) -> None:
    for i in range(uint64(count)):
        target[uint64(target_at) + i] = source[uint64(source_at) + i]


@njit(**OPTIONS)
def _add(count: int, source: Any, source_at: int, target: Any, target_at: int) -> None:
    for i in range(uint64(count)):
        target[uint64(target_at) + i] += source[uint64(source_at) + i]


@njit(cache=True, **OPTIONS)
def _forward(x: Any, order: Any, lengths: Any, kernel: Any, recurrent: Any, bias: Any, y: Any, saved: Any) -> None:
    starts, sources, packed, gates, hidden_before, cell_before, squashed = saved
    members, batch = lengths.shape
    steps, width, units = starts.shape[1] - 1, kernel.shape[2], recurrent.shape[2]
    product, tiled = np.empty((batch, 4 * units), f32), np.empty(batch * 4 * units, f32)
    cell, hidden = np.empty(batch * units, f32), np.empty(batch * units, f32)
    for k in range(members):
        rows, source, own = 0, sources[k], packed[k].ravel()
        for t in range(steps):
            for b in order[k]:
                if lengths[k, b] > t:
                    source[rows] = (k * batch + b) * steps + t
                    _copy(width, x, source[rows] * width, own, rows * width)
                    rows += 1
            starts[k, t + 1] = rows
        for d in range(2 if rows else 0):
            np.dot(packed[k, :rows], kernel[k, d], gates[k, d, :rows])
            z, h, c, s = (
                gates[k, d].ravel(),
                hidden_before[k, d].ravel(),
                cell_before[k, d].ravel(),
                squashed[k, d].ravel(),
            )
            for b in range(batch):
                _copy(4 * units, bias, (2 * k + d) * 4 * units, tiled, b * 4 * units)
            cell[:], hidden[:] = 0, 0
            for step in range(steps):
                t = steps - 1 - step if d else step
                first, live = starts[k, t], starts[k, t + 1] - starts[k, t]
                if live:
                    at = first * units
                    _copy(live * units, hidden, at - at, h, at)
                    _copy(live * units, cell, at - at, c, at)
                    np.dot(hidden_before[k, d, first : first + live], recurrent[k, d], product[:live])
                    _activate(live * units, z[4 * at :], product.ravel(), tiled, c[at:], cell, s[at:], hidden)
                    for row in range(live):
                        _copy(units, hidden, row * units, y, (2 * source[first + row] + d) * units)


@njit(cache=True, **OPTIONS)
def _backward(dy: Any, batch: int, kernel: Any, recurrent: Any, saved: Any, gradients: Any) -> None:
    starts, sources, packed, gates, hidden_before, cell_before, squashed = saved
    dx, dkernel, drecurrent, dbias = gradients
    members, capacity, width = packed.shape
    steps, units = starts.shape[1] - 1, recurrent.shape[2]
    dgates, dpacked = np.empty((capacity, 4 * units), f32), np.empty((capacity, width), f32)
    above, carry, later = np.empty(batch * units, f32), np.empty(batch * units, f32), np.empty((batch, units), f32)
    transposed = np.empty((4 * units, units), f32)
    dz, dh, dp = dgates.ravel(), later.ravel(), dpacked.ravel()
    for k in range(members):
        rows, source = starts[k, steps], sources[k]
        for d in range(2 if rows else 0):
            z, c, s = gates[k, d].ravel(), cell_before[k, d].ravel(), squashed[k, d].ravel()
            for unit in range(units):  # BLAS is far quicker on small untransposed matrices
                for gate in range(4 * units):
                    transposed[gate, unit] = recurrent[k, d, unit, gate]
            carry[:], dh[:] = 0, 0
            for step in range(steps):
                t = step if d else steps - 1 - step
                first, live = starts[k, t], starts[k, t + 1] - starts[k, t]
                if live:
                    at = first * units
                    for row in range(live):
                        _copy(units, dy, (2 * source[first + row] + d) * units, above, row * units)
                    _differentiate(live * units, z[4 * at :], c[at:], s[at:], above, dh, carry, dz[4 * at :])
                    np.dot(dgates[first : first + live], transposed, later[:live])
            np.dot(packed[k, :rows].T, dgates[:rows], dkernel[k, d])
            np.dot(hidden_before[k, d, :rows].T, dgates[:rows], drecurrent[k, d])
            np.dot(dgates[:rows], kernel[k, d].T, dpacked[:rows])
            for row in range(rows):
                _add(4 * units, dz, row * 4 * units, dbias, (2 * k + d) * 4 * units)
                _add(width, dp, row * width, dx, source[row] * width)


class FusedBiLSTM(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, inputs: Tensor, lengths: Tensor, kernel: Tensor, recurrent: Tensor, bias: Tensor
    ) -> Tensor:
        members, batch, steps, width = context.shape = inputs.shape
        units, sizes = recurrent.shape[2], np.ascontiguousarray(lengths.numpy())
        rows = int(sizes.sum(1).max())
        context.weights = kernel.detach().numpy(), recurrent.detach().numpy()
        context.packing = (
            np.zeros((members, steps + 1), np.int64),
            np.empty((members, rows), np.int64),
            np.empty((members, rows, width), f32),
            np.empty((members, 2, rows, 4 * units), f32),
            *np.empty((3, members, 2, rows, units), f32),
        )
        outputs = np.zeros((members, batch, steps, 2 * units), f32)
        order = (-sizes).argsort(kind="stable")
        flat_inputs, flat_bias = inputs.detach().numpy().ravel(), bias.detach().numpy().ravel()
        _forward(flat_inputs, order, sizes, *context.weights, flat_bias, outputs.ravel(), context.packing)
        return torch.from_numpy(outputs)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        kernel, recurrent = context.weights
        shapes = context.shape, kernel.shape, recurrent.shape, (len(kernel), 2, kernel.shape[3])
        inputs, *weights, bias = (np.zeros(shape, f32) for shape in shapes)
        targets = (inputs.ravel(), *weights, bias.ravel())
        _backward(gradient.numpy().ravel(), context.shape[1], kernel, recurrent, context.packing, targets)
        return torch.from_numpy(inputs), None, *map(torch.from_numpy, (*weights, bias))
