"""Rounding rows to 8 bits.

A few of a transformer's channels are far larger than the rest, and would use up the 8 bits. So inputs and weights are
first turned by the same Hadamard rotation, which spreads each channel over 64 and leaves their product as it was.
Saved models hold rotated weights: the rotation must stay as it is.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from numba import njit, uint64
from torch import Tensor

f32 = np.float32


class Quantised(NamedTuple):
    integers: Tensor
    """(rows, columns)"""
    scales: Tensor
    """One for each row, so that a row does not depend on the others."""

    @classmethod
    def empty(cls, shape: torch.Size) -> "Quantised":
        return cls(torch.empty(shape, dtype=torch.int8), torch.empty(shape[0]))


def quantised(
    rows: Tensor, gains: Tensor | None = None, *, taps: int = 1, stride: int = 1, in_pairs: bool = False
) -> Quantised:
    """Of float32 `rows * gains`, with a multiple of 4 columns. For a convolution, `taps` rows in a run count as one."""
    count, width = (len(rows) - taps) // stride + 1, rows.shape[1]
    result = Quantised.empty(torch.Size([count, taps * width]))
    flat, factors = rows.contiguous().view(-1).numpy(), np.empty(0, f32) if gains is None else gains.numpy()
    _round_rows(flat, stride * width, factors, in_pairs, result.integers.numpy(), result.scales.numpy())
    return result


def quantised_weight(rows: Tensor, gains: Tensor | None = None) -> Quantised:
    """Neighbours' sums fit in 8 bits too, because AVX2 adds each pair of products in 16."""
    return quantised(rows, gains, in_pairs=True)


def restored(rounded: Quantised) -> Tensor:
    """The float32 rows that `rounded` stands for."""
    step = torch.tensor([[1.0, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]]) / 2
    rows = rounded.integers * rounded.scales[:, None]
    for _ in range(3):
        rows = (rows.unflatten(1, (-1, 4)) @ step).mT.flatten(1)
    return rows


@njit(cache=True, inline="always")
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


@njit(cache=True, inline="always")
def _magnitude(value: Any) -> Any:
    """As bits, which sort as magnitudes do. Only a maximum of integers is vectorised."""
    return np.int32(f32(value).view(np.int32) & 0x7FFFFFFF)


@njit(cache=True, error_model="numpy")
def round_row(row: Any, turned: Any, spare: Any, in_pairs: bool, integers: Any) -> Any:
    """Returns the row's scale. `turned` and `spare` are scratch of its size."""
    _mix(row, turned)
    _mix(turned, spare)
    _mix(spare, turned)
    width, largest = uint64(len(row)), np.int32(0)
    for i in range(width):
        largest = max(largest, _magnitude(turned[i]))
    for i in range(width // uint64(2) if in_pairs else uint64(0)):
        largest = max(largest, _magnitude(turned[uint64(2) * i] + turned[uint64(2) * i + uint64(1)]))
    gain = f32(127) / (np.int32(largest).view(f32) + f32(1e-20))
    for i in range(width):
        integers[i] = np.int32(np.rint(turned[i] * gain))
    return f32(1 / 8) / gain


@njit(cache=True)
def _round_rows(flat: Any, stride: int, gains: Any, in_pairs: bool, integers: Any, scales: Any) -> None:
    width = integers.shape[1]
    turned, spare = np.empty(width, f32), np.empty(width, f32)
    for row in range(len(integers)):
        own = flat[row * stride : row * stride + width]
        for i in range(uint64(len(gains))):
            spare[i] = own[i] * gains[i]
        scales[row] = round_row(spare if len(gains) else own, turned, spare, in_pairs, integers[row])
