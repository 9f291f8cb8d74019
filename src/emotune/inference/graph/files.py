"""Turning a graph into a file, and opening it as its users will."""

import json
from typing import Any

import onnx
import onnxruntime
import torch


def serialised(model: Any, metadata: dict[str, Any]) -> bytes:
    onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
    return model.SerializeToString()


def session_of(content: bytes) -> Any:
    onnxruntime.set_default_logger_severity(3)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
