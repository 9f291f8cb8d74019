"""Tuned emotion, stress and word classifiers, scored on unseen speakers."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING

from emotune.errors import UserError

if TYPE_CHECKING:
    from emotune.inference.predictor import Predictor

__all__ = ["UserError", "load"]


def load(run: str | PathLike[str]) -> Predictor:
    """Open the model saved in a run's folder, or that `model/` folder itself."""
    from emotune.inference.predictor import Predictor

    return Predictor.load(run)
