"""Telling when a recording is far from what the model was trained on."""

from collections.abc import Sequence

import numpy as np
import torch

from emotune.audio.inspection import ClipInfo
from emotune.features.examples import Examples
from emotune.inference.classifier import Branch, Classifier
from emotune.models.preprocessors import Scaler
from emotune.settings import Seconds, Settings

LEVEL_MARGIN_DB = 6.0
BANDWIDTH_MARGIN = 0.8
DISTANCE_MARGIN = 1.15


class Familiarity(Settings, frozen=True):
    """What the training clips span, with a margin."""

    levels_db: tuple[float, float] | None
    """None when clips are brought to one level anyway."""
    least_bandwidth_hz: float
    greatest_distance: float
    longest: Seconds

    @classmethod
    def of(cls, sounds: Sequence[ClipInfo], distances: np.ndarray, normalized: bool) -> "Familiarity":
        low, high = np.percentile([sound.level_db for sound in sounds], [1, 99]).tolist()
        return cls(
            None if normalized else (low - LEVEL_MARGIN_DB, high + LEVEL_MARGIN_DB),
            BANDWIDTH_MARGIN * float(np.percentile([sound.bandwidth_hz for sound in sounds], 3)),
            DISTANCE_MARGIN * float(np.percentile(distances, 99)),
            max(sound.seconds for sound in sounds),
        )

    def flags(self, sound: ClipInfo, distance: float) -> str:
        checks = {
            "level": self.levels_db and not self.levels_db[0] <= sound.level_db <= self.levels_db[1],
            "bandwidth": sound.bandwidth_hz < self.least_bandwidth_hz,
            "features": distance > self.greatest_distance,
        }
        return " ".join(name for name, is_far in checks.items() if is_far)


def feature_distances(classifier: Classifier, examples: Sequence[Examples], items: np.ndarray) -> np.ndarray:
    """Root mean square of each item's standardised features, in the speech branch where that is largest."""
    pairs = zip(classifier.branches, examples, strict=True)
    distances = [_distances(branch, own, items) for branch, own in pairs if branch.features.source == "audio"]
    return np.max([np.zeros(len(items)), *distances], 0)


def _distances(branch: Branch, examples: Examples, items: np.ndarray) -> np.ndarray:
    preprocessor = branch.networks[0].preprocessor
    scaler = next((module for module in preprocessor.modules() if isinstance(module, Scaler)), None)
    rows = examples.rows_of(items)
    if scaler is None:
        return np.zeros(len(items))
    windows = (
        examples.values[start : start + size]
        for start, size in zip(examples.starts[rows], examples.lengths[rows], strict=True)
    )
    squares = [float(scaler(torch.from_numpy(window).float()).square().mean()) for window in windows]
    return np.sqrt(examples.by_item(rows, np.array(squares).reshape(-1, 1), items)[:, 0])
