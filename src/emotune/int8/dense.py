"""A dense layer on integers, and the steps around it, each in one pass over a row."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import torch
from numba import njit, uint64
from numpy.polynomial import Chebyshev, Polynomial
from torch import Tensor

from emotune.int8.rounding import Quantised, round_row
from emotune.pretrained import has_int8_products

f32 = np.float32
# Within this reach, the normal distribution function is 1/2 + x * P(2 * (x / reach)**2 - 1), to 1e-5.
REACH = 4.5
_odd_part = np.vectorize(lambda t: math.erf((x := REACH * math.sqrt((t + 1) / 2)) / math.sqrt(2)) / (2 * x))
NORMAL_CDF = tuple(Chebyshev.interpolate(_odd_part, 10).convert(kind=Polynomial).coef[::-1].astype(f32))


@dataclass(frozen=True)
class Dense:
    weight: Quantised
    bias: Tensor

    def __call__(self, inputs: Quantised, residual: Tensor | None = None, *, gelu: bool = False) -> Tensor:
        sums = self.product(inputs.integers)
        results = sums.view(torch.float32)  # where the sums were, which keeps them in the processor's cache
        addend = (results[:0] if residual is None else residual).numpy()
        _finish(sums.numpy(), inputs.scales.numpy(), *self._columns, gelu, addend, results.numpy())
        return results

    def hidden(self, inputs: Quantised) -> Quantised:
        """After GELU, and rounded for the next layer."""
        sums = self.product(inputs.integers)
        result = Quantised.empty(sums.shape)
        _pass_on(sums.numpy(), inputs.scales.numpy(), *self._columns, result.integers.numpy(), result.scales.numpy())
        return result

    @property
    def _columns(self) -> tuple[np.ndarray, np.ndarray]:
        return self.weight.scales.numpy(), self.bias.numpy()

    @cached_property
    def product(self) -> Callable[[Tensor], Tensor]:
        """The same sums on every processor, as int32 or as float32, which is exact for whole numbers up to 2**24."""
        weight = self.weight.integers
        if has_vnni():
            return lambda inputs: torch._int_mm(inputs, weight.T)
        if has_int8_products() and (weight[:, ::2].short() + weight[:, 1::2]).abs().max() <= 128:
            onednn, ones = torch.ops.onednn, torch.ones(len(weight))
            packed = onednn.qlinear_prepack(weight, None), ones, torch.zeros(len(weight), dtype=torch.long)
            return lambda inputs: onednn.qlinear_pointwise(  # it is quick only for unsigned inputs
                inputs.view(torch.uint8) ^ 128, 1.0, 128, *packed, None, 1.0, 0, torch.float32, "none", [], ""
            )
        return lambda inputs: inputs.float() @ weight.float().T


@cache
def has_vnni() -> bool:
    """Without it torch multiplies integers in a plain loop. Where oneDNN is told not to use it, large sums clip."""
    largest = torch.full((32, 64), 127, dtype=torch.int8)
    return torch.cpu._is_vnni_supported() and bool((torch._int_mm(largest, largest.T) == 64 * 127**2).all())


def activated(rows: Tensor, bias: Tensor) -> Tensor:
    """GELU of `rows + bias`, in place."""
    values = rows.numpy()
    _finish(values, np.ones(len(rows), f32), np.ones(len(bias), f32), bias.numpy(), True, values[:0], values)
    return rows


def layer_norm(rows: Tensor, gain: Tensor, offset: Tensor, epsilon: float) -> Tensor:
    """Unlike torch's, it rounds alike on every processor."""
    results = torch.empty(rows.shape)
    _normalise(rows.contiguous().numpy(), gain.numpy(), offset.numpy(), epsilon, results.numpy())
    return results


@njit(cache=True, fastmath={"contract"})
def _rescale(sums: Any, scale: Any, column_scales: Any, bias: Any, gelu: bool, values: Any) -> None:
    for i in range(uint64(len(sums))):
        values[i] = f32(sums[i]) * scale * column_scales[i] + bias[i]
    for i in range(uint64(len(sums) if gelu else 0)):
        x = min(max(values[i], f32(-REACH)), f32(REACH))
        t, odd = x * x * f32(2 / REACH**2) - f32(1), f32(0)
        for coefficient in NORMAL_CDF:
            odd = odd * t + coefficient
        values[i] = max(values[i], f32(-REACH)) * (f32(0.5) + x * odd)


@njit(cache=True)
def _finish(sums: Any, scales: Any, column_scales: Any, bias: Any, gelu: bool, addend: Any, results: Any) -> None:
    values, zeros = np.empty(len(bias), f32), np.zeros(len(bias), f32)
    for row in range(len(sums)):
        _rescale(sums[row], scales[row], column_scales, bias, gelu, values)
        own, other = results[row], addend[row] if len(addend) else zeros
        for i in range(uint64(len(own))):
            own[i] = values[i] + other[i]


@njit(cache=True)
def _pass_on(sums: Any, scales: Any, column_scales: Any, bias: Any, integers: Any, new_scales: Any) -> None:
    values, turned = np.empty(len(bias), f32), np.empty(len(bias), f32)
    for row in range(len(sums)):
        _rescale(sums[row], scales[row], column_scales, bias, True, values)
        new_scales[row] = round_row(values, turned, values, False, integers[row])


@njit(cache=True, fastmath={"reassoc"})
def _moments(row: Any) -> tuple[float, float]:
    """In float64, where the order of the sums is lost in rounding to float32."""
    total = squares = 0.0
    for i in range(uint64(len(row))):
        value = np.float64(row[i])
        total, squares = total + value, squares + value * value
    return total / len(row), squares / len(row) - (total / len(row)) ** 2


@njit(cache=True, error_model="numpy")
def _normalise(rows: Any, gain: Any, offset: Any, epsilon: float, results: Any) -> None:
    for row in range(len(rows)):
        own, result = rows[row], results[row]
        mean, variance = _moments(own)
        centre, scale = f32(mean), f32(1 / math.sqrt(max(variance, 0.0) + epsilon))
        for i in range(uint64(len(own))):
            result[i] = (own[i] - centre) * scale * gain[i] + offset[i]
