"""The small float32 products between the integer ones, with each sum taken in one order.

A library's take two or three times as long at these sizes. They also differ between processors in their last bits,
which the next rounding to 8 bits would magnify.
"""

from typing import Any

import numpy as np
import torch
from numba import njit, uint64
from torch import Tensor
from torch.nn import functional

from emotune.simd import LANES, filled, load, multiply_add, store

ROWS_AT_ONCE = 32


def product(inputs: Tensor, weight: Tensor) -> Tensor:
    """`inputs @ weight.T`"""
    columns = functional.pad(weight, (0, 0, 0, -len(weight) % LANES)).unflatten(0, (-1, LANES)).mT.contiguous()
    rows = functional.pad(inputs, (0, 0, 0, -len(inputs) % ROWS_AT_ONCE)).contiguous()
    results = torch.empty(len(rows), len(columns) * LANES)
    _multiply(rows.numpy(), columns.numpy(), results.view(-1, LANES).numpy())
    return results[: len(inputs), : len(weight)].contiguous()


@njit(cache=True)
def _multiply(rows: Any, columns: Any, results: Any) -> None:
    tile = aligned(ROWS_AT_ONCE)
    for first in range(0, len(rows), ROWS_AT_ONCE):
        for block in range(len(columns)):
            lane_product(rows[first:], ROWS_AT_ONCE, rows.shape[1], columns[block], tile)
            for row in range(ROWS_AT_ONCE):
                store(results, (first + row) * len(columns) + block, load(tile, row))


@njit(cache=True, inline="always")
def lane_product(left: Any, rows: int, inner: int, right: Any, results: Any) -> None:
    """`left[:rows, :inner] @ right[:inner]`, with the rows rounded up to a multiple of four."""
    for row in range(0, rows, 4):
        a = b = c = d = filled(0)
        first, second, third, fourth = uint64(row), uint64(row + 1), uint64(row + 2), uint64(row + 3)
        for k in range(uint64(inner)):
            lanes = load(right, k)
            a, b = multiply_add(filled(left[first, k]), lanes, a), multiply_add(filled(left[second, k]), lanes, b)
            c, d = multiply_add(filled(left[third, k]), lanes, c), multiply_add(filled(left[fourth, k]), lanes, d)
        store(results, first, a)
        store(results, second, b)
        store(results, third, c)
        store(results, fourth, d)


@njit(cache=True)
def aligned(rows: int) -> Any:
    """Zeros with `LANES` columns, in rows that straddle no more cache lines than they must."""
    block = np.zeros(rows * LANES + 16, np.float32)
    start = -np.int64(block.ctypes.data // 4) % 16
    return block[start : start + rows * LANES].reshape(rows, LANES)
