"""Stand-ins for torch operators that ONNX lacks at a variable length, so that prediction's own code can be traced."""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

F = TypeVar("F", bound=Callable[..., Any])


class Spectrum(NamedTuple):
    real: Tensor
    imag: Tensor


def size_of(values: Tensor, axis: int = 0) -> Tensor:
    """A tensor, as it is anyway while tracing. `len` would put a constant in the graph."""
    size = values.shape[axis]
    return size if isinstance(size, Tensor) else torch.tensor(size)


def up_to(count: Any) -> Tensor:
    return torch.arange(count)


def padded(samples: Tensor, before: Any, after: Any) -> Tensor:
    return torch.cat([samples.new_zeros(before), samples, samples.new_zeros(after)])


def at_least(samples: Tensor, count: int) -> Tensor:
    return padded(samples, 0, (count - size_of(samples)).clamp(min=0))


def power_spectrum(frames: Tensor, size: int | None = None, bins: slice = slice(None)) -> Tensor:
    spectrum = _rfft(frames, size, bins)
    return spectrum.real.square() + spectrum.imag.square()


def _unfold(values: Tensor, axis: int, size: int, step: int) -> Tensor:
    places = step * up_to((size_of(values, axis) - size) // step + 1)[:, None] + up_to(size)
    index: Any = *[slice(None)] * axis, places
    return values[index].movedim(axis + 1, -1)


def _rfft(frames: Tensor, size: int | None = None, bins: slice = slice(None)) -> Spectrum:
    """As two products, since ONNX has no complex numbers."""
    length = int(frames.shape[-1])
    basis = np.fft.rfft(np.eye(length), size)[:, bins]
    return Spectrum(*(frames @ torch.from_numpy(part.astype(np.float32)) for part in (basis.real, basis.imag)))


def _averaged(values: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
    places = up_to(size_of(values, -1))[:, None]
    shares = ((places >= starts) & (places < ends)).float()
    return values @ (shares / shares.sum(0))


def _in_runs(values: Tensor, size: int, *, ceil_mode: bool) -> Tensor:
    starts = size * up_to((size_of(values, -1) + (size - 1) * ceil_mode) // size)
    return _averaged(values, starts, starts + size)


def _in_parts(values: Tensor, count: int) -> Tensor:
    edges = up_to(count + 1) * size_of(values, -1)
    return _averaged(values, edges[:-1] // count, (edges[1:] + count - 1) // count)


def _layer_norm(values: Tensor, shape: Any, *others: Any, **options: Any) -> Tensor:
    return functional.layer_norm(values, [int(size) for size in shape], *others, **options)


def _split(values: Tensor, sizes: list[Any], dim: int = 0) -> tuple[Tensor, ...]:
    """Encoders lay clips end to end, and split them again. A graph has only one."""
    return (values,) if len(sizes) == 1 else values.split(sizes, dim)


def _unflatten(values: Tensor, dim: int, sizes: tuple[int, ...]) -> Tensor:
    """The exporter takes the traced length of `unflatten`'s result for a constant."""
    return values.reshape(*values.shape[:dim], *sizes, *values.shape[dim + 1 :])


STAND_INS: dict[Any, Callable[..., Any]] = {
    Tensor.split: _split,
    Tensor.unflatten: _unflatten,
    Tensor.unfold: _unfold,
    torch.fft.rfft: _rfft,
    functional.layer_norm: _layer_norm,
    functional.avg_pool1d: _in_runs,
    functional.adaptive_avg_pool1d: _in_parts,
}


class Replacing(TorchFunctionMode):
    """Within it, each of these torch functions is its stand-in."""

    def __init__(self, stand_ins: dict[Any, Callable[..., Any]]) -> None:
        super().__init__()
        self.stand_ins = stand_ins

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self.stand_ins.get(function, function)(*args, **kwargs or {})


def with_stand_ins(function: F) -> F:
    @wraps(function)
    def replaced(*arguments: Any, **options: Any) -> Any:
        with Replacing(STAND_INS):
            return function(*arguments, **options)

    return replaced  # type: ignore[return-value]
