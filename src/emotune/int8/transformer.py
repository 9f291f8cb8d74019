"""A transformer whose dense layers hold integers."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from emotune.int8.dense import Dense, activated, layer_norm
from emotune.int8.float_products import product
from emotune.int8.rounding import Quantised, quantised
from emotune.transformer import Transformer


class Int8Transformer(Transformer):
    def dense_layer(self, name: str) -> Dense:
        if name not in self._made:
            weight = Quantised(self.tensors[f"{name}.weight"].flatten(1), self.tensors[f"{name}.scales"])
            self._made[name] = Dense(weight, self.tensors.get(f"{name}.bias", torch.zeros_like(weight.scales)))
        return self._made[name]

    @cached_property
    def _made(self) -> dict[str, Dense]:
        return {}

    def normed(self, states: Tensor, name: str) -> Tensor:
        return layer_norm(states, self.tensors[f"{name}.weight"], self.tensors[f"{name}.bias"], self.epsilon)

    def _dense(self, inputs: Tensor, *names: str) -> list[Tensor]:
        rounded = quantised(inputs, self.tensors.get(f"{names[0]}.input_gains"))
        return [self.dense_layer(name)(rounded) for name in names]

    def activated(self, inputs: Tensor, name: str) -> Tensor:
        if f"{name}.scales" in self.tensors:
            return self.dense_layer(name)(quantised(inputs), gelu=True)
        return activated(product(inputs, self.tensors[f"{name}.weight"].flatten(1)), self.tensors[f"{name}.bias"])

    def _hidden(self, inputs: Tensor, name: str) -> Quantised:
        return self.dense_layer(name).hidden(quantised(inputs, self.tensors.get(f"{name}.input_gains")))

    def _added(self, states: Tensor, inputs: Any, name: str) -> Tensor:
        return self.dense_layer(name)(inputs if isinstance(inputs, Quantised) else quantised(inputs), states)
