"""Turning a graph into a file, and opening it as its users will."""

import json
import tempfile
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
import torch


def simplified(model: Any) -> Any:
    """With its constants folded, which halves the time to open it. This level adds no operator of onnxruntime's own."""
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(path := Path(folder, "model.onnx"))
        session_of(model.SerializeToString(), options)
        result = onnx.load(path)
    del result.opset_import[:]  # it lists every domain that it knows
    result.opset_import.extend(model.opset_import)
    return result


def serialised(model: Any, metadata: dict[str, Any]) -> bytes:
    onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
    return model.SerializeToString()


def session_of(content: bytes, options: Any = None) -> Any:
    onnxruntime.set_default_logger_severity(3)
    options = options or onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
