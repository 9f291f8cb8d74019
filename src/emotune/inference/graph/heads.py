"""From features to answers, as both kinds of export end."""

from collections.abc import Sequence

import torch
from torch import Tensor

from emotune.inference.classifier import Branch, Classifier
from emotune.tasks.calibration import RatingCalibration
from emotune.tasks.ratings import Ratings


def mean_logits(branch: Branch, features: Tensor, lengths: Tensor) -> Tensor:
    """(batch, outputs), from (batch, steps, width)."""
    return torch.cat([network(features[None], lengths[None]) for network in branch.networks]).mean(0)


def output_names(classifier: Classifier) -> list[str]:
    return ["ratings", "low", "high"] if isinstance(classifier.task, Ratings) else ["probabilities"]


def calibrated(classifier: Classifier, logits: Sequence[Tensor]) -> list[Tensor]:
    """From each branch's (..., outputs)."""
    calibration, task = classifier.calibration, classifier.task
    total = torch.tensor(calibration.bias)
    for weight, own in zip(calibration.weights, logits, strict=True):
        total = total + torch.tensor(weight) * own
    if not (isinstance(calibration, RatingCalibration) and isinstance(task, Ratings)):
        return [total.softmax(-1)]
    ratings = total.clamp(torch.tensor(calibration.lowest), torch.tensor(calibration.highest))
    margin, lowest, highest = torch.tensor(task.ranges).unbind(1)
    return [(ratings + side * margin).clamp(lowest, highest) for side in (0, -1, 1)]
