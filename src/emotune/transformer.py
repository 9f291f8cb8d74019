"""A transformer encoder's layers in plain torch, on frames or tokens that are laid end to end without padding."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

# Few distinct sizes keep the math library's kernel cache small.
SIZE_STEP = 32

Attention = Callable[[int, Tensor, Tensor, Tensor], Tensor]
"""From a layer's number, and its queries, keys and values, to its result. Each is (1, heads, frames, head width)."""


@dataclass(frozen=True)
class Transformer:
    tensors: dict[str, Tensor]
    """The layers' by their names in transformers' Whisper. An int8 `NAME.weight` has `NAME.scales` beside it."""
    heads: int
    is_norm_first: bool = True
    """Whether a norm comes before each block, as in Whisper, or after it, as in BERT."""
    epsilon: float = 1e-5

    def layers(self, frames: Tensor, numbers: range, attend: Attention) -> Iterator[Tensor]:
        """The states after each layer, in float32. Only `attend` lets one frame affect another."""
        states, count = rounded_up(frames), frames.shape[0]

        def norm(states: Tensor, name: str, is_before: bool) -> Tensor:
            return self.normed(states, name) if is_before == self.is_norm_first else states

        for layer in numbers:
            block, last = f"layers.{layer}.self_attn", f"layers.{layer}.final_layer_norm"
            inputs = norm(states, f"{block}_layer_norm", True)
            projections = self._dense(inputs, *(f"{block}.{part}_proj" for part in "qkv"))
            by_head = (values[:count].unflatten(1, (self.heads, -1)).transpose(0, 1)[None] for values in projections)
            merged = rounded_up(attend(layer, *by_head)[0].transpose(0, 1).flatten(1).to(inputs.dtype))
            states = norm(self._added(states, merged, f"{block}.out_proj"), f"{block}_layer_norm", False)
            hidden = self._hidden(norm(states, last, True), f"layers.{layer}.fc1")
            states = norm(self._added(states, hidden, f"layers.{layer}.fc2"), last, False)
            yield states[:count]

    def normed(self, states: Tensor, name: str) -> Tensor:
        gain, offset = self.tensors[f"{name}.weight"], self.tensors[f"{name}.bias"]
        return functional.layer_norm(states, gain.shape, gain.float(), offset.float(), self.epsilon).to(gain.dtype)

    def _dense(self, inputs: Tensor, *names: str) -> list[Tensor]:
        return [
            functional.linear(inputs, self.tensors[f"{name}.weight"].flatten(1), self.tensors.get(f"{name}.bias"))
            for name in names
        ]

    def activated(self, inputs: Tensor, name: str) -> Tensor:
        """A dense layer, then GELU."""
        return functional.gelu(self._dense(inputs, name)[0])

    def _hidden(self, inputs: Tensor, name: str) -> Any:
        """As `activated`, in a form that `_added` takes."""
        return self.activated(inputs, name)

    def _added(self, states: Tensor, inputs: Any, name: str) -> Tensor:
        return states + self._dense(inputs, name)[0]


def rounded_up(rows: Tensor) -> Tensor:
    if torch.jit.is_tracing() or not (missing := -len(rows) % SIZE_STEP):
        return rows
    return torch.cat([rows, rows.new_zeros(missing, rows.shape[1])])
