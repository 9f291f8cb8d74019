"""Dense layers on 8-bit integers, with a scale for each row of the inputs and of the weights.

A few of a transformer's channels are far larger than the rest, and would use up the 8 bits. So inputs and weights are
first turned by the same Hadamard rotation, which spreads each channel over 64 and leaves their product as it was.
Saved models hold rotated weights: the rotation must stay as it is.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from numba import njit, uint64
from torch import Tensor

from emotune.pretrained import has_int8_instructions

f32 = np.float32


class Quantised(NamedTuple):
    integers: Tensor
    """(rows, columns)"""
    scales: Tensor
    """One for each row, so that a row does not depend on the others."""


def quantised(rows: Tensor) -> Quantised:
    """`rows` is float32, with a multiple of 4 columns."""
    result = Quantised(torch.empty(rows.shape, dtype=torch.int8), torch.empty(len(rows)))
    _quantise(rows.contiguous().numpy(), result.integers.numpy(), result.scales.numpy())
    return result


def linear(inputs: Quantised, weight: Quantised, bias: Tensor | None) -> Tensor:
    if has_int8_instructions():
        sums = torch._int_mm(inputs.integers, weight.integers.T)
    else:  # the same sums, since float32 is exact for whole numbers up to 2**24
        sums = (inputs.integers.float() @ weight.integers.float().T).int()
    bias = torch.zeros_like(weight.scales) if bias is None else bias
    _rescale(sums.numpy(), inputs.scales.numpy(), weight.scales.numpy(), bias.numpy())
    return sums.view(torch.float32)


@njit(cache=True)
def _mix(source: Any, target: Any) -> None:
    """One step of the rotation, which also doubles the vector's length."""
    quarter, one = uint64(len(source) // 4), uint64(1)
    for i in range(quarter):
        a, b, c, d = source[i], source[i + quarter], source[i + uint64(2) * quarter], source[i + uint64(3) * quarter]
        place = uint64(4) * i
        target[place] = (a + b) + (c + d)
        target[place + one] = (a - b) + (c - d)
        target[place + one + one] = (a + b) - (c + d)
        target[place + one + one + one] = (a - b) - (c - d)


@njit(cache=True, error_model="numpy")
def _quantise(rows: Any, integers: Any, scales: Any) -> None:
    width = uint64(rows.shape[1])
    turned, spare, peak = np.empty(width, f32), np.empty(width, f32), np.empty(1, f32)
    bits, peak_bits = turned.view(np.int32), peak.view(np.int32)
    for row in range(uint64(len(rows))):
        _mix(rows[row], turned)
        _mix(turned, spare)
        _mix(spare, turned)
        largest = np.int32(0)
        for i in range(width):  # magnitudes sort as their bits do, and only a maximum of integers is vectorised
            largest = max(largest, np.int32(bits[i] & 0x7FFFFFFF))
        peak_bits[0] = largest
        gain, target = f32(127) / (peak[0] + f32(1e-20)), integers[row]
        for i in range(width):
            target[i] = np.int32(np.rint(turned[i] * gain))
        scales[row] = f32(1 / 8) / gain


@njit(cache=True)
def _rescale(sums: Any, row_scales: Any, column_scales: Any, bias: Any) -> None:
    """Leaves float32 results where the sums were, which keeps them in the processor's cache."""
    for row in range(uint64(len(sums))):
        own, scale = sums[row], row_scales[row]
        for i in range(uint64(len(own))):
            own[i] = f32(f32(own[i]) * scale * column_scales[i] + bias[i]).view(np.int32)
