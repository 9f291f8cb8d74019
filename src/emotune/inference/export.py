"""The classifier as an ONNX graph, from one window's features to calibrated probabilities."""

import json
import os
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from emotune.errors import UserError
from emotune.files import atomic
from emotune.inference.classifier import Branch, Classifier
from emotune.models.preprocessors import Scaler, Vocabulary
from emotune.settings import describe

TOLERANCE = 1e-4


class Graph(nn.Module):
    """Takes `features` and `lengths` for each branch."""

    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.ensembles = nn.ModuleList(nn.ModuleList(branch.networks) for branch in classifier.branches)
        self.calibration = classifier.calibration

    def forward(self, *inputs: Tensor) -> Tensor:
        total = torch.tensor(self.calibration.bias)
        for index, weight in enumerate(self.calibration.weights):
            features, lengths = inputs[2 * index : 2 * index + 2]
            logits = torch.cat([network(features[None], lengths[None]) for network in self.ensembles[index].children()])
            total = total + weight * logits.mean(0) * (lengths > 0)[:, None]
        return total.softmax(-1)


def export_onnx(classifier: Classifier, target: Path) -> float:
    """Returns the largest difference between onnxruntime and torch, on other sizes than were traced."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import onnx
        import onnxruntime
    except ImportError:
        raise UserError('Export needs onnx and onnxruntime. In the checkout, run pip install ".[export]".') from None
    graph = Graph(classifier).eval()
    prefixes = [f"{branch.features.source}_" if len(classifier.branches) > 1 else "" for branch in classifier.branches]
    names = [prefix + name for prefix in prefixes for name in ("features", "lengths")]
    axes = {name: {0: "batch"} for name in [*names, "probabilities"]}
    for prefix, branch in zip(prefixes, classifier.branches, strict=True):
        if branch.layout.kind != "vector":
            axes[f"{prefix}features"][1] = f"{prefix}steps"
    traced, checked = (
        tuple(t for branch in classifier.branches for t in _sample(branch, *size)) for size in ((2, 5), (7, 11))
    )
    with atomic(target) as scratch, torch.no_grad(), warnings.catch_warnings(action="ignore"):
        # The tracing exporter, because the newer one unrolls a recurrence to a fixed length.
        torch.onnx.export(
            graph, traced, scratch, input_names=names, output_names=["probabilities"], dynamic_axes=axes, dynamo=False
        )
        model = onnx.load(scratch, format="protobuf")
        metadata = {
            "classes": classifier.task.classes,
            "features": [describe(branch.features) for branch in classifier.branches],
        }
        onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
        onnx.save(model, scratch, format="protobuf")
        onnxruntime.set_default_logger_severity(3)
        session = onnxruntime.InferenceSession(scratch.read_bytes(), providers=["CPUExecutionProvider"])
        (theirs,) = session.run(None, {name: tensor.numpy() for name, tensor in zip(names, checked, strict=True)})
        difference = float(np.abs(theirs - graph(*checked).numpy()).max())
        if not difference <= TOLERANCE:
            raise UserError(
                f"onnxruntime differs from torch by {difference:.1e}, so nothing was written. Use emotune.load."
            )
    return difference


def _sample(branch: Branch, batch: int, steps: int) -> tuple[Tensor, Tensor]:
    """Made-up input on the scale of real features."""
    generator = torch.Generator().manual_seed(batch)
    steps = 1 if branch.layout.kind == "vector" else steps
    shape = batch, steps, branch.layout.width
    lengths = torch.randint(1, steps + 1, (batch,), generator=generator)
    features = torch.randn(shape, generator=generator)
    for module in branch.networks[0].preprocessor.modules():
        if isinstance(module, Vocabulary):
            features = module.tokens[0, torch.randint(module.tokens.shape[1], shape, generator=generator)]
        elif isinstance(module, Scaler):
            features = module.mean[0] + features / module.scale[0].clamp(min=1e-6)
            break
    return features * (torch.arange(steps) < lengths[:, None])[..., None], lengths
