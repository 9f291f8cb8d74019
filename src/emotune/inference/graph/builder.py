"""Tracing torch functions, and joining the traces. A trace cannot repeat a step a variable number of times."""

import io
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from emotune.errors import UserError

LARGEST_FILE = 2**31 - 2**20
"""Protobuf's limit."""
TOO_LARGE = "The graph would pass 2 GB, ONNX's limit for one file. Pass precision=int8, or train on fewer layers."


class Value(NamedTuple):
    """A tensor of the graph, and what it holds for the input that is traced."""

    name: str
    example: Tensor


class _Function(nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        results = self.function(*inputs)
        return (results,) if isinstance(results, Tensor) else tuple(results)


class Builder:
    def __init__(self, opset: int = 17) -> None:
        self.opset = opset
        self.model = helper.make_model_gen_version(
            helper.make_graph([], "emotune", [], []),
            opset_imports=[helper.make_opsetid("", opset)],
            producer_name="emotune",
        )
        self.traces, self.bytes = 0, 0

    def input(self, name: str, example: Tensor, shape: list[str | int]) -> Value:
        self.model.graph.input.append(_port(value := Value(name, example), shape))
        return value

    def output(self, name: str, value: Value, shape: list[str | int]) -> None:
        self.model.graph.node.append(helper.make_node("Identity", [value.name], [name]))
        self.model.graph.output.append(_port(Value(name, value.example), shape))

    def constant(self, tensor: Tensor) -> Value:
        name = f"constant{len(self.model.graph.initializer)}"
        self.model.graph.initializer.append(numpy_helper.from_array(tensor.numpy(), name))
        return Value(name, tensor)

    def call(self, function: Callable[..., Any], *inputs: Value) -> list[Value]:
        return self._traced(self.model.graph, function, inputs)

    def loop(self, step: Callable[..., Tensor], count: Value, start: Value, *others: Value) -> Value:
        """`state = start`, and then `state = step(number, state, *others)` for each number below `count`."""
        name = f"loop{self.traces}"
        number, going, state = (
            Value(f"{name}/{part}", example)
            for part, example in (("number", torch.tensor(0)), ("going", torch.tensor(True)), ("state", start.example))
        )
        shape = [None] * start.example.dim()
        still = helper.make_node("Identity", [going.name], [f"{name}/still"])
        ports = [_port(number, []), _port(going, []), _port(state, shape)]
        body = helper.make_graph([still], name, ports, [_port(Value(still.output[0], going.example), [])])
        self.model.graph.node.append(helper.make_node("Loop", [count.name, "", start.name], [name], body=body))
        body = self.model.graph.node[-1].attribute[0].g  # filled in place, which spares a copy of the weights
        (result,) = self._traced(body, step, [number, state, *others])
        body.output.append(_port(result, shape))
        return Value(name, result.example)

    @torch.no_grad()
    def _traced(self, graph: Any, function: Callable[..., Any], inputs: Any) -> list[Value]:
        module, examples = _Function(function).eval(), tuple(value.example.clone() for value in inputs)
        results = module(*examples)  # which also fills the caches whose making must stay out of the trace
        prefix, self.traces = f"{self.traces}/", self.traces + 1
        given, made = [f"in{n}" for n in range(len(inputs))], [f"out{n}" for n in range(len(results))]
        ports = zip([*given, *made], [*examples, *results], strict=True)
        axes = {name: {axis: f"{prefix}{name}_{axis}" for axis in range(own.dim())} for name, own in ports}
        with warnings.catch_warnings(action="ignore"), io.BytesIO() as file:
            try:
                # The tracing exporter, because the newer one unrolls a recurrence to a fixed length.
                torch.onnx.export(
                    module,
                    examples,
                    file,  # type: ignore[arg-type]
                    input_names=given,
                    output_names=made,
                    dynamic_axes=axes,
                    opset_version=self.opset,
                    dynamo=False,
                    autograd_inlining=False,
                )
            except RuntimeError as error:
                reason = str(error).strip().partition("\n")[0]
                raise UserError(
                    TOO_LARGE if "2GiB" in reason else f"torch cannot export this model ({reason}). Use emotune serve."
                ) from None
            self.bytes += file.tell()
            if self.bytes > LARGEST_FILE:
                raise UserError(TOO_LARGE)
            trace = onnx.compose.add_prefix_graph(onnx.load_from_string(file.getvalue()).graph, prefix, inplace=True)
        links = zip(inputs, given, strict=True)
        graph.node.extend(helper.make_node("Identity", [value.name], [prefix + name]) for value, name in links)
        graph.node.extend(trace.node)
        graph.initializer.extend(trace.initializer)
        return [Value(prefix + name, result) for name, result in zip(made, results, strict=True)]


def _port(value: Value, shape: list[Any]) -> Any:
    kinds = {torch.float32: TensorProto.FLOAT, torch.int64: TensorProto.INT64, torch.bool: TensorProto.BOOL}
    return helper.make_tensor_value_info(value.name, kinds[value.example.dtype], shape)
