"""Telling when an answer should not be trusted: the clip was recorded worse than anything that training covered."""

from collections.abc import Sequence

import numpy as np
import torch

from emotune.audio.quality import Quality
from emotune.features.examples import Examples
from emotune.inference.classifier import Branch, Classifier
from emotune.models.preprocessors import Scaler
from emotune.settings import Seconds, Settings

LEVEL_MARGIN_DB = 6.0
BANDWIDTH_MARGIN = 0.8
DISTANCE_MARGIN = 1.15
CLIPPED_MARGIN = 0.02
RARE_PERCENT = 2


class Familiarity(Settings, frozen=True):
    """What the training clips and their augmented copies span. A limit of None is not checked."""

    levels_db: tuple[float, float] | None
    least_bandwidth_hz: float
    least_clarity_db: float | None
    least_contrast_db: float | None
    least_decay_db: float | None
    most_clipped_share: float | None
    greatest_distance: float
    longest: Seconds

    @classmethod
    def of(
        cls, heard: Sequence[Sequence[Quality]], distance: float, longest: Seconds, normalized: bool
    ) -> "Familiarity":
        """`heard` is what each speech branch was trained on. A clip must be familiar to all of them."""
        low = Quality(*np.max([np.percentile(own, RARE_PERCENT, 0) for own in heard], 0).tolist())
        high = Quality(*np.min([np.percentile(own, 100 - RARE_PERCENT, 0) for own in heard], 0).tolist())
        return cls(
            None if normalized else (low.level_db - LEVEL_MARGIN_DB, high.level_db + LEVEL_MARGIN_DB),
            BANDWIDTH_MARGIN * low.bandwidth_hz,
            low.clarity_db,
            low.contrast_db,
            low.decay_db,
            high.clipped_share + CLIPPED_MARGIN,
            DISTANCE_MARGIN * distance,
            longest,
        )

    def flags(self, sound: Quality, distance: float) -> str:
        is_noisy = _is_below(sound.clarity_db, self.least_clarity_db)
        is_echoing = not is_noisy and _is_below(sound.decay_db, self.least_decay_db)  # noise hides a decay too
        checks = {
            "noise": is_noisy or (not is_echoing and _is_below(sound.contrast_db, self.least_contrast_db)),
            "echo": is_echoing,
            "clipping": self.most_clipped_share is not None and sound.clipped_share > self.most_clipped_share,
            "level": self.levels_db and not self.levels_db[0] <= sound.level_db <= self.levels_db[1],
            "bandwidth": sound.bandwidth_hz < self.least_bandwidth_hz,
            "features": distance > self.greatest_distance,
        }
        return " ".join(name for name, is_far in checks.items() if is_far)


def _is_below(value: float, limit: float | None) -> bool:
    return limit is not None and value < limit


def feature_distances(classifier: Classifier, examples: Sequence[Examples], items: np.ndarray) -> np.ndarray:
    """Root mean square of each item's standardised features, in the speech branch where that is largest."""
    squares = [np.zeros(len(items))]
    for branch, own in _speech_branches(classifier, examples):
        rows = own.rows_of(items)
        squares.append(own.by_item(rows, _mean_squares(branch, own, rows)[:, None], items)[:, 0])
    return np.sqrt(np.max(squares, 0))


def trained_distance(classifier: Classifier, examples: Sequence[Examples], items: np.ndarray) -> float:
    """The distance that 99% of these items' windows stay within, their augmented copies included."""
    pairs = _speech_branches(classifier, examples)
    squares = (_mean_squares(branch, own, own.rows_of(items, training=True)) for branch, own in pairs)
    return float(np.sqrt(max(np.percentile(own, 99) for own in squares)))


def _speech_branches(classifier: Classifier, examples: Sequence[Examples]) -> list[tuple[Branch, Examples]]:
    return [pair for pair in zip(classifier.branches, examples, strict=True) if pair[0].features.source == "audio"]


def _mean_squares(branch: Branch, examples: Examples, rows: np.ndarray) -> np.ndarray:
    preprocessor = branch.networks[0].preprocessor
    scaler = next((module for module in preprocessor.modules() if isinstance(module, Scaler)), None)
    if scaler is None:
        return np.zeros(len(rows))
    windows = (
        examples.values[start : start + size]
        for start, size in zip(examples.starts[rows], examples.lengths[rows], strict=True)
    )
    return np.array([float(scaler(torch.from_numpy(window).float()).square().mean()) for window in windows])
