"""A trained classifier: from features to probabilities or ratings. Evaluation and prediction both score through it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from emotune.audio.preparation import AudioSettings
from emotune.features.examples import Examples
from emotune.features.feature_set import FeatureSet, Layout
from emotune.models.model import Model, State
from emotune.models.network import Network, score_items
from emotune.tasks.calibration import AnyCalibration
from emotune.tasks.task import Task


@dataclass(frozen=True)
class Branch:
    """One component of a classifier, with its own way from a recording or a text to logits."""

    audio: AudioSettings
    features: FeatureSet
    per_speaker: bool
    layout: Layout
    model: Model
    outputs: int
    members: list[State]

    @cached_property
    def networks(self) -> list[Network]:
        return [Network.restored(self.model, self.layout, self.outputs, state) for state in self.members]

    def logits(self, examples: Examples, items: np.ndarray) -> np.ndarray:
        return np.mean([score_items(network, examples, [items])[0] for network in self.networks], 0)


@dataclass(frozen=True)
class Classifier:
    task: Task
    branches: list[Branch]
    calibration: AnyCalibration

    def logits(self, examples: Sequence[Examples], items: np.ndarray) -> np.ndarray:
        return np.stack([branch.logits(own, items) for branch, own in zip(self.branches, examples, strict=True)])

    def estimates(self, examples: Sequence[Examples], items: np.ndarray) -> np.ndarray:
        return self.calibration.estimates(self.logits(examples, items))
