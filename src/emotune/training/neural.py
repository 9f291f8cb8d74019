"""Fitting networks, in the loop that the settings call for."""

from collections.abc import Sequence

from emotune.models.model import NeuralModel
from emotune.training.isolation import denormals_flushed
from emotune.training.setup import Fit, Pruner, TrainingFold, TrainingSetup
from emotune.training.stacked_loop import fit_stack


def fit_networks(
    model: NeuralModel, setup: TrainingSetup, folds: Sequence[TrainingFold], pruner: Pruner | None
) -> list[Fit]:
    with denormals_flushed():
        if setup.uses_trainer:
            from emotune.training.trainer_loop import fit_with_trainer

            return fit_with_trainer(model, setup, folds)
        if model.stackable:
            return fit_stack(model, setup, folds, pruner)
        return [fit for fold in folds for fit in fit_stack(model, setup, [fold], None)]
