"""Tensors straight import torch
from safetensors: building a model in transformers takes longer than encoding dozens of clips."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from emotune.errors import UserError
from emotune.pretrained import Pretrained, device, weight_files


def load_tensors(
    weights: Pretrained, rename: Callable[[str], str | None], rounded: tuple[str, ...] = ()
) -> dict[str, Tensor]:
    """Those to which `rename` gives a name. For a precision in floats, stored integers are turned back into floats.

    Names that end as in `rounded` are meant for `round_layers`, which widens them one at a time to save memory.
    """
    tensors = dict(_stored(weights.folder(), rename))
    if weights.precision == "int8":
        return {
            name: own if own.dtype == torch.int8 or name.endswith(rounded) else own.float()
            for name, own in tensors.items()
        }
    for layer in [name.removesuffix(".scales") for name in tensors if name.endswith(".scales")]:
        weight = _restored(tensors[f"{layer}.weight"], tensors.pop(f"{layer}.scales"))
        tensors[f"{layer}.weight"] = weight * tensors.pop(f"{layer}.input_gains", 1)
    return {name: own.to(device(), weights.dtype if own.is_floating_point() else None) for name, own in tensors.items()}


def round_layers(tensors: dict[str, Tensor], layers: Iterable[str], *, by_tap: bool = False) -> None:
    """To int8 matrices, or `by_tap` to (outputs, taps, inputs), which reads a convolution's frames where they lie."""
    from emotune import int8  # it imports numba

    for layer in layers:
        if (weight := tensors[f"{layer}.weight"]).is_floating_point():
            weight = weight.mT if by_tap else weight.flatten(1)
            gains = tensors.get(f"{layer}.input_gains")
            integers, scales = int8.quantised_weight(weight.flatten(1).float(), None if gains is None else 1 / gains)
            tensors |= {f"{layer}.weight": integers.view(weight.shape), f"{layer}.scales": scales}


def holds_integers(weights: Pretrained) -> bool:
    return any(_stored(weights.folder(), lambda key: key if key.endswith(".scales") else None))


def _stored(folder: Path, rename: Callable[[str], str | None]) -> Iterator[tuple[str, Tensor]]:
    for path in weight_files(folder):
        try:
            with safe_open(path, "pt") as file:
                yield from ((name, file.get_tensor(key)) for key in file.keys() if (name := rename(key)))  # noqa: SIM118
        except SafetensorError as error:
            raise UserError(f"{path} is damaged ({error}). Download or copy it again.") from None


def _restored(integers: Tensor, scales: Tensor) -> Tensor:
    from emotune import int8

    weight = int8.restored(int8.Quantised(integers.flatten(1), scales)).view(integers.shape)
    return weight.mT.contiguous() if weight.dim() == 3 else weight
