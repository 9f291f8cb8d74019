"""The classifier alone as a graph, from one window's features to probabilities or ratings."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from emotune.inference.classifier import Branch, Classifier
from emotune.inference.graph.builder import Builder
from emotune.inference.graph.heads import calibrated, mean_logits, output_names
from emotune.inference.sharing import leaders
from emotune.models.preprocessors import Scaler, Vocabulary

OPSET = 20
"""A user's own network may need the later operators."""


class FeaturesGraph:
    """It takes `features` and `lengths` for each distinct input of the branches."""

    def __init__(self, classifier: Classifier) -> None:
        self.classifier, self.leading = classifier, leaders(classifier)
        self.readers = {leader: classifier.branches[leader] for leader in self.leading}
        sources = [branch.features.source for branch in self.readers.values()]
        self.prefixes = [
            f"{source}{sources[: place + 1].count(source) if sources.count(source) > 1 else ''}_" * (len(sources) > 1)
            for place, source in enumerate(sources)
        ]

    def answers(self, *inputs: Tensor) -> list[Tensor]:
        pairs = dict(zip(self.readers, zip(inputs[::2], inputs[1::2], strict=True), strict=True))
        logits = [
            mean_logits(branch, *pairs[leader]) * (pairs[leader][1] > 0)[:, None]
            for branch, leader in zip(self.classifier.branches, self.leading, strict=True)
        ]
        return calibrated(self.classifier, logits)

    def model(self) -> Any:
        builder, inputs = Builder(OPSET), []
        for prefix, branch in zip(self.prefixes, self.readers.values(), strict=True):
            features, lengths = _sample(branch, 2, 5)
            steps = 1 if branch.layout.kind == "vector" else f"{prefix}steps"
            inputs.append(builder.input(f"{prefix}features", features, ["batch", steps, branch.layout.width]))
            inputs.append(builder.input(f"{prefix}lengths", lengths, ["batch"]))
        for name, result in zip(output_names(self.classifier), builder.call(self.answers, *inputs), strict=True):
            builder.output(name, result, ["batch", self.classifier.task.outputs])
        return builder.model

    def compared(self, session: Any) -> tuple[np.ndarray, np.ndarray]:
        """Torch's estimates and the session's, on other sizes than were traced."""
        inputs = [tensor for branch in self.readers.values() for tensor in _sample(branch, 7, 11)]
        feed = {port.name: tensor.numpy() for port, tensor in zip(session.get_inputs(), inputs, strict=True)}
        return self.answers(*inputs)[0].numpy(), session.run(None, feed)[0]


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
