"""What both loops do after an epoch: extend the learning curves, keep the best weights, and see who goes on."""

from collections.abc import Sequence

import numpy as np

from emotune.models.network import score_items
from emotune.training.learner import Learner
from emotune.training.setup import Diverged, Fit

CURVE_NAMES = {"train/loss": "train_loss", "train/score": "train_score", "val/loss": "validation_loss"}


class History:
    def __init__(self, learner: Learner) -> None:
        self.learner, self.setup, self.folds = learner, learner.training_setup, learner.folds
        self.patience = self.setup.settings.trainer.patience
        self.fits = [Fit() for _ in self.folds]
        self.epochs_done = 0
        # A refit stops at the epoch that validation chose, within the schedule that validation had.
        limit = self.setup.settings.trainer.max_epochs
        self.last_epochs = np.array([round(fold.choice.get("epoch", limit)) for fold in self.folds])

    @property
    def running(self) -> np.ndarray:
        return self.last_epochs > self.epochs_done

    def keeps_best(self, member: int) -> bool:
        fold = self.folds[member]
        return bool(self.patience and not fold.choice and len(fold.validation))

    def validate(self, members: Sequence[int]) -> list[np.ndarray]:
        """The logits of these members' validation items."""
        network, modes = self.learner.network, {layer: layer.training for layer in self.learner.network.modules()}
        items = [fold.validation[: None if index in members else 0] for index, fold in enumerate(self.folds)]
        logits = score_items(network.eval(), self.setup.examples, items)
        for layer, mode in modes.items():  # a frozen part stays in evaluation mode
            layer.training = mode
        return [logits[member] for member in members]

    def record(self, member: int, metrics: dict[str, float], logits: np.ndarray) -> dict[str, float]:
        """Takes the member's training metrics, and returns them with those of validation."""
        fold, fit, epoch = self.folds[member], self.fits[member], self.epochs_done
        self.require_finite([*metrics.values(), logits.sum()])
        point: dict[str, float] = {"epoch": epoch}
        if len(fold.validation):
            metrics = metrics | self.learner.validation_metrics(fold.validation, logits)
        point |= {name: metrics[logged] for logged, name in CURVE_NAMES.items() if logged in metrics}
        fit.curve.append(point)
        if len(fold.validation):
            point["validation_score"] = self.setup.score(fold.validation, logits)
            if not fold.choice and (self.patience or self.setup.settings.needs_trainer):  # it may stop early
                fit.path.append(logits)
        if not self.keeps_best(member):
            fit.choice, fit.logits = {"epoch": epoch}, logits
        elif point is max(fit.curve, key=lambda point: (point["validation_score"], -point["validation_loss"])):
            fit.state, fit.choice, fit.logits = self.learner.network.member(member), {"epoch": epoch}, logits
        elif epoch - fit.choice["epoch"] >= (self.patience or 0):
            self.last_epochs[member] = epoch
        return metrics

    def finished(self) -> list[Fit]:
        """A member's weights stay as they were when it stopped."""
        for member, fit in enumerate(self.fits):
            fit.state = fit.state or self.learner.network.member(member)
            self.require_finite([float(tensor.sum()) for tensor in fit.state.values()])
        return self.fits

    def require_finite(self, values: Sequence[float]) -> None:
        if not np.isfinite(values).all():
            raise Diverged(
                f"Training diverged: the loss became NaN or infinite in epoch {self.epochs_done}. "
                f"Lower optimizer.lr (now {self.setup.settings.optimizer.lr:g})."
            )
