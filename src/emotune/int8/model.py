"""What the int8 forms of transformers' models share: their files, and their layers."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, ClassVar, NoReturn, Self, TypeVar

import torch
from safetensors.torch import save_file
from torch import Tensor

from emotune.int8.attention import attention
from emotune.int8.transformer import Int8Transformer
from emotune.pretrained import WEIGHTS, Pretrained
from emotune.stored_weights import load_tensors, round_layers
from emotune.transformer import Transformer
from emotune.transformers_loading import missing_weight

T = TypeVar("T", bound=Transformer)
LAYER = re.compile(r"encoder\.layers?\.(\d+)\.(.+)\.(\w+)")


class _Required(dict[str, Tensor]):
    def __init__(self, weights: Pretrained, tensors: dict[str, Tensor]) -> None:
        super().__init__(tensors)
        self.weights = weights

    def __missing__(self, name: str) -> NoReturn:
        raise missing_weight(self.weights, name)


@dataclass(frozen=True)
class Int8Model:
    config: dict[str, Any]
    """With the number of layers that are loaded."""
    tensors: _Required
    """By their names in transformers."""

    roots: ClassVar[str]
    """A pattern for the start of the names in use."""
    layer: ClassVar[str]
    """What a layer's number follows."""
    parts: ClassVar[dict[str, str]]
    """The names of a layer's parts in `Transformer`."""

    @classmethod
    def load(cls, weights: Pretrained, config: dict[str, Any]) -> Self:
        def rename(key: str) -> str | None:
            found = re.fullmatch(rf"(?:\w+\.)??((?:{cls.roots})\..+)", key)
            if not found or ((layer := LAYER.fullmatch(found[1])) and int(layer[1]) >= config["num_hidden_layers"]):
                return None
            return found[1].replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")  # older checkpoints

        model = cls(config, _Required(weights, load_tensors(weights, rename)))
        model.round_weights()
        return model

    def round_weights(self) -> None:
        dense = [part for part, own in self.parts.items() if "norm" not in own]
        layers = range(self.config["num_hidden_layers"])
        round_layers(self.tensors, [f"{self.layer}.{layer}.{part}" for layer in layers for part in dense])

    def save_pretrained(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "config.json").write_text(json.dumps(self.config))
        save_file(self.tensors, folder / WEIGHTS)

    def embedded(self, inputs: Tensor) -> Tensor:
        """The first layer's input, (frames, width), for one clip's samples or one text's tokens."""
        raise NotImplementedError

    def states(self, pack: Sequence[Tensor], first: int) -> Sequence[Tensor]:
        """For each of `embedded`'s results, (layers from the `first`, frames, width). Layer 0 is that result."""
        frames, sizes = torch.cat(list(pack)), [len(own) for own in pack]
        numbers = range(self.config["num_hidden_layers"])
        layers = self.transformer.layers(frames, numbers, lambda _, *own: attention(*own, sizes=sizes))  # type: ignore[misc]
        return torch.stack(list(islice(chain([frames], layers), first, None))).split(sizes, 1)

    @cached_property
    def transformer(self) -> Int8Transformer:
        return self.built(Int8Transformer)

    def built(self, kind: type[T]) -> T:
        def renamed(name: str) -> str:
            found = LAYER.fullmatch(name)
            return f"layers.{found[1]}.{self.parts.get(found[2])}.{found[3]}" if found else name

        tensors = _Required(self.tensors.weights, {renamed(name): own for name, own in self.tensors.items()})
        is_norm_first = self.config.get("do_stable_layer_norm", False)
        return kind(tensors, self.config["num_attention_heads"], is_norm_first, self.config["layer_norm_eps"])
