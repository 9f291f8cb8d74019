"""Each kind of model has its own way of being fitted."""

from collections.abc import Sequence
from functools import singledispatch

from emotune.errors import UserError
from emotune.models.model import Model
from emotune.training.setup import Fit, Pruner, TrainingFold, TrainingSetup


@singledispatch
def fit_together(model: Model, setup: TrainingSetup, folds: Sequence[TrainingFold], pruner: Pruner | None) -> list[Fit]:
    """Fits in this process. Register a function here to add a new way of fitting."""
    raise UserError(f"{type(model).__name__} has no way to be fitted. Subclass NeuralModel or SolvedModel.")
