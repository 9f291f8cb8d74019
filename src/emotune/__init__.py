"""Tuned emotion, stress and word classifiers, scored on unseen speakers."""

from __future__ import annotations

from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING, Any

from emotune.errors import UserError
from emotune.process_state import settings_kept

if TYPE_CHECKING:
    from emotune.api.functions import Run, auto, check, extract, sweep, train
    from emotune.inference.predictor import Predictor

__all__ = ["Run", "UserError", "auto", "check", "extract", "load", "sweep", "train"]


def load(run: str | PathLike[str]) -> Predictor:
    """Open the model saved in a run's folder, or that `model/` folder itself."""
    with settings_kept():
        from emotune.inference.predictor import Predictor

        return Predictor.load(run)


def __getattr__(name: str) -> Any:
    """On first use, so that prediction and `--help` do not wait for the libraries of training."""
    if name not in __all__:
        raise AttributeError(f"module 'emotune' has no attribute {name!r}")
    with settings_kept():
        return getattr(import_module("emotune.api.functions"), name)


def __dir__() -> list[str]:
    return __all__
