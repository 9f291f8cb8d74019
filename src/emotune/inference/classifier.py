"""A trained classifier: from features to calibrated probabilities. Evaluation and prediction both score through it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from emotune.features.examples import Examples
from emotune.features.feature_set import FeatureSet, Layout
from emotune.models.model import Model, State
from emotune.models.network import Network, score_items
from emotune.settings import Settings


class Calibration(Settings, frozen=True):
    weights: tuple[float, ...]
    """An inverse temperature for each branch."""
    bias: tuple[float, ...]

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """From (branches, items, classes)."""
        combined = np.tensordot(self.weights, logits, 1) + self.bias
        exponentials = np.exp(combined - combined.max(1, keepdims=True))
        return exponentials / exponentials.sum(1, keepdims=True)


class StressRule(Settings, frozen=True):
    classes: tuple[int, ...]
    """The stress score is the sum of these classes' probabilities."""
    threshold: float = 0.5

    def score(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities[:, list(self.classes)].sum(1)


@dataclass(frozen=True)
class Branch:
    features: FeatureSet
    layout: Layout
    model: Model
    classes: int
    members: list[State]

    @cached_property
    def networks(self) -> list[Network]:
        return [Network.restored(self.model, self.layout, self.classes, state) for state in self.members]

    def logits(self, examples: Examples, items: np.ndarray) -> np.ndarray:
        return np.mean([score_items(network, examples, [items])[0] for network in self.networks], 0)


@dataclass(frozen=True)
class Classifier:
    classes: tuple[str, ...]
    branches: list[Branch]
    calibration: Calibration
    stress: StressRule | None

    def logits(self, examples: Sequence[Examples], items: np.ndarray) -> np.ndarray:
        return np.stack([branch.logits(own, items) for branch, own in zip(self.branches, examples, strict=True)])

    def probabilities(self, examples: Sequence[Examples], items: np.ndarray) -> np.ndarray:
        return self.calibration.probabilities(self.logits(examples, items))
