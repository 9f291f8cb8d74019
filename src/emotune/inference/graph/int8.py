"""`emotune.int8`'s dense layer in ONNX's operators: the same rotation, and a scale for each row."""

from typing import Any

import torch
from onnx import TensorProto
from torch import Tensor
from torch.nn import functional

from emotune.int8 import Quantised, quantised_weight, restored

BLOCK = 64
ROTATION = restored(Quantised(torch.eye(BLOCK, dtype=torch.int8), torch.ones(BLOCK))).T.contiguous()
"""It mixes columns that lie a 64th of a row apart."""


class Int8Linear:
    """A stand-in for `functional.linear`. It rounds each weight when it first meets it, which is before tracing."""

    def __init__(self) -> None:
        self.rounded: dict[int, tuple[Tensor, Tensor, Tensor]] = {}

    def __call__(self, inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        outputs, width = map(int, weight.shape)
        if width % BLOCK or outputs < BLOCK:
            return functional.linear(inputs, weight, bias)
        if weight.data_ptr() not in self.rounded:
            integers, scales = quantised_weight(weight.detach())
            self.rounded[weight.data_ptr()] = integers.T.contiguous(), scales, weight  # kept, so its address is too
        integers, scales, _ = self.rounded[weight.data_ptr()]
        turned = (inputs.reshape(-1, BLOCK, width // BLOCK).transpose(1, 2).reshape(-1, BLOCK) @ ROTATION).view(
            -1, width
        )
        steps = turned.abs().amax(1, keepdim=True) / 127 + 1e-20
        products = _RoundedProduct.apply(turned / steps, integers) * scales * steps
        return (products if bias is None else products + bias).view(*inputs.shape[:-1], outputs)


class _RoundedProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, integers: Tensor) -> Tensor:
        return rows.round() @ integers.float()

    @staticmethod
    def symbolic(graph: Any, rows: Any, integers: Any) -> Any:
        """Unsigned rows by signed weights, the pair for which processors have instructions."""
        one, middle = (graph.op("Constant", value_t=own) for own in (torch.tensor(1.0), torch.tensor(128).byte()))
        sums = graph.op("MatMulInteger", graph.op("QuantizeLinear", rows, one, middle), integers, middle)
        return graph.op("Cast", sums, to_i=TensorProto.FLOAT)
