"""Attention within each of several clips or texts that are laid end to end. Each query has a vector lane."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numba import njit, uint64
from torch import Tensor

from emotune.int8.float_products import aligned, lane_product
from emotune.simd import LANES, filled, load, maximum, multiply_add, store

f32 = np.float32
TAYLOR = tuple(f32(math.log(2) ** power / math.factorial(power)) for power in range(6, -1, -1))
"""Of 2**x."""


def attention(
    queries: Tensor, keys: Tensor, values: Tensor, sizes: Sequence[int], padding: Tensor | None = None, worth: int = 1
) -> Tensor:
    """Each is (1, heads, frames, head width). `padding` is (keys and values, 1, heads, frames, head width).

    A frame of `padding` stands for `worth` frames, and a clip attends to those that lie past its end.
    """
    rows = [part[0].transpose(0, 1).contiguous().numpy() for part in (queries, keys, values)]
    padding = torch.stack([keys[:, :, :0]] * 2) if padding is None else padding
    results = torch.empty(rows[0].shape)
    _attend(*rows, np.array(sizes), padding[:, 0].transpose(1, 2).contiguous().numpy(), worth, results.numpy())
    return results.transpose(0, 1)[None]


@njit(cache=True, fastmath={"contract"})
def _exponentiate(scores: Any, size: int, count: int, log_worth: float, totals: Any) -> None:
    """Softmax to base 2 down the first `count` rows, but for the division by `totals`. Padding begins at `size`."""
    one, peak, total = filled(1), filled(-np.inf), filled(0)
    for key in range(count):
        own = multiply_add(load(scores, key), one, filled(log_worth if key >= size else 0))
        store(scores, key, own)
        peak = maximum(peak, own)
    for key in range(count):
        store(scores, key, maximum(filled(-60), multiply_add(peak, filled(-1), load(scores, key))))
    flat = scores.reshape(-1)
    for i in range(uint64(count * LANES)):
        whole, power = np.rint(flat[i]), f32(0)
        for coefficient in TAYLOR:
            power = power * (flat[i] - whole) + coefficient
        flat[i] = power * np.int32(np.int32(whole + f32(127)) << 23).view(f32)
    for key in range(count):
        total = multiply_add(load(scores, key), one, total)
    store(totals, 0, total)


@njit(cache=True)
def _gather(own: Any, padding: Any, head: int, target: Any) -> None:
    for part, start in ((own, 0), (padding, len(own))):
        for frame in range(len(part)):
            for i in range(uint64(part.shape[2])):
                target[uint64(start + frame), i] = part[uint64(frame), uint64(head), i]


@njit(cache=True, error_model="numpy")
def _attend(queries: Any, keys: Any, values: Any, sizes: Any, padding: Any, worth: int, results: Any) -> None:
    _, heads, width = queries.shape
    most, gain, start = sizes.max() + padding.shape[1] + 3, f32(math.log2(math.e) / math.sqrt(width)), 0
    own_keys, own_values = np.zeros((most, width), f32), np.zeros((most, width + 3), f32)
    block, scores, totals = aligned(width + 3), aligned(most), aligned(1)
    for size in sizes:
        end, later = start + size, min(size // worth, padding.shape[1])
        count = size + padding.shape[1] - later
        for head in range(heads):
            _gather(keys[start:end], padding[0, later:], head, own_keys)
            _gather(values[start:end], padding[1, later:], head, own_values)
            for first in range(start, end, LANES):
                lanes = uint64(min(LANES, end - first))
                for lane in range(lanes):
                    for i in range(uint64(width)):
                        block[i, lane] = queries[uint64(first) + lane, uint64(head), i] * gain
                lane_product(own_keys, count, width, block, scores)
                _exponentiate(scores, size, count, math.log2(worth), totals)
                lane_product(own_values.T, width, count, scores, block)
                for lane in range(lanes):
                    share = f32(1) / totals[0, lane]
                    for i in range(uint64(width)):
                        results[uint64(first) + lane, uint64(head), i] = block[i, lane] * share
        start = end
