"""Estimating one or several ratings, such as arousal and valence."""

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from msgspec import structs
from torch import Tensor

from emotune.errors import UserError
from emotune.tasks.calibration import RatingCalibration, fit_rating_line
from emotune.tasks.concordance import RatingScores, ccc, known_deviation, known_mean
from emotune.tasks.losses import RATING_LOSSES, Loss
from emotune.tasks.task import Task

COVERAGE = 0.9
PREFIXES = ("predicted", "low", "high")
"""Of the columns for a target's estimate and for the ends of its range."""


class Range(NamedTuple):
    margin: float
    """Either way from the estimate."""
    lowest: float
    highest: float


class Ratings(Task, frozen=True):
    """Labels are (items, targets), with NaN for a gap. Logits count `units` from `centres`."""

    rated: tuple[str, ...]
    centres: tuple[float, ...]
    units: tuple[float, ...]
    ranges: tuple[Range, ...] = ()
    """Each holds `COVERAGE` of a target's held-out ratings."""

    metric: ClassVar[str] = "ccc"

    @classmethod
    def of(cls, names: Sequence[str], labels: np.ndarray) -> Self:
        """The mean and the deviation are rounded coarsely, to tell a network the scale and no item's rating."""
        deviations = known_deviation(labels)
        units = 2 ** (np.round(2 * np.log2(np.where(deviations > 0, deviations, 1))) / 2)
        centres = np.round(4 * known_mean(labels, 0) / units) * units / 4
        return cls(tuple(names), tuple(centres.tolist()), tuple(units.tolist()))

    @property
    def names(self) -> tuple[str, ...]:
        return self.rated

    @property
    def chance(self) -> float:
        return 0.0

    def targets(self, labels: np.ndarray, smoothing: float = 0.0) -> np.ndarray:
        return (labels - self.centres) / self.units

    def strata(self, labels: np.ndarray) -> np.ndarray:
        """Items with the same gaps."""
        return np.unique(np.isnan(labels), axis=0, return_inverse=True)[1].ravel()

    def missing(self, labels: np.ndarray) -> np.ndarray:
        return np.array([self.centres])[: int(np.isnan(labels).all(0).any())]

    def loss(self, name: Loss) -> Callable[[Tensor, Tensor], Tensor]:
        of_error = RATING_LOSSES[name]
        return lambda logits, targets: of_error((logits - targets.nan_to_num()) * ~targets.isnan()).mean(-1)

    def objective(self, labels: np.ndarray, logits: np.ndarray) -> float:
        """CCC, with the logits spread as widely as the ratings, which calibration will see to."""
        targets = self.targets(labels)
        known = np.where(np.isnan(targets), np.nan, logits)
        middle = np.nansum(known, 0) / (~np.isnan(known)).sum(0).clip(1)
        return ccc(targets, middle + (logits - middle) * known_deviation(targets) / known_deviation(known).clip(1e-9))

    def tempered_loss(self, labels: np.ndarray, logits: np.ndarray, balance: float) -> float:
        """The share of the variance that the best line through the logits leaves."""
        return float(known_mean(1 - RatingScores.of(self.targets(labels), logits).r.clip(0) ** 2))

    def standardised(self, logits: np.ndarray) -> np.ndarray:
        return (logits - logits.mean(0)) / (logits.std(0) + 1e-12)

    def combined(self, labels: np.ndarray, logits: np.ndarray, balance: float) -> np.ndarray:
        if len(logits) == 1:
            return logits[0]
        return self.targets(self.calibration(labels, logits, balance).estimates(logits))

    def calibration(self, labels: np.ndarray, logits: np.ndarray, balance: float) -> RatingCalibration:
        lines = []
        for name, ratings, own in zip(self.rated, labels.T, logits.transpose(2, 0, 1), strict=True):
            if len(known := ratings[is_known := ~np.isnan(ratings)]) < 2:
                raise UserError(
                    f"Fewer than two validation items have a rating of {name}, so it cannot be calibrated. "
                    "Rate more speakers' items, or leave it out of scenario.targets."
                )
            weights, bias = fit_rating_line(own[:, is_known], known)
            lines.append((weights.tolist(), bias, float(known.min()), float(known.max())))
        by_target, *rest = zip(*lines, strict=True)
        return RatingCalibration(tuple(zip(*by_target, strict=True)), *rest)

    def with_ranges(self, labels: np.ndarray, estimates: np.ndarray) -> Self:
        """Split conformal prediction: the margin is the error of rank (n + 1) * `COVERAGE` among n."""
        ranges = []
        for ratings, own in zip(labels.T, estimates.T, strict=True):
            errors = np.sort(np.abs(ratings - own)[~np.isnan(ratings)])
            margin = errors[min(math.ceil((len(errors) + 1) * COVERAGE), len(errors)) - 1]
            ranges.append(Range(float(margin), float(np.nanmin(ratings)), float(np.nanmax(ratings))))
        return structs.replace(self, ranges=tuple(ranges))

    def decisions(self, estimates: np.ndarray) -> np.ndarray:
        return estimates

    def columns(self, estimates: np.ndarray) -> dict[str, list[Any]]:
        columns = {}
        for name, own, (margin, lowest, highest) in zip(self.rated, estimates.T, self.ranges, strict=True):
            for prefix, shift in zip(PREFIXES, (0, -margin, margin), strict=True):
                columns[f"{prefix}_{name}"] = (own + shift).clip(lowest, highest).tolist()
        return columns
