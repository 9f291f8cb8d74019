"""The LightningModule of every network. Subclass it, and name the subclass in `lightning_module._target_`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule, Trainer
from torch import Tensor
from torch.optim.lr_scheduler import LambdaLR, OneCycleLR

from emotune.models.model import NeuralModel, State
from emotune.training.batches import Batch
from emotune.training.learner import Learner
from emotune.training.optimizers import TorchOptimizer
from emotune.training.rule_optimizer import RuleOptimizer
from emotune.training.setup import TrainingFold, TrainingSetup


class NetworkModule(Learner, LightningModule):
    """Trains `self.network` on one fold. Tensors have a leading dimension of one member."""

    def __init__(self, model: NeuralModel, setup: TrainingSetup, folds: Sequence[TrainingFold]) -> None:
        super().__init__(model, setup, folds)
        self.lr = setup.settings.optimizer.lr
        """Lightning's LearningRateFinder changes it."""
        self.validated: tuple[int, np.ndarray] | None = None
        """The step at which the whole validation set was last scored, and its logits."""
        self._outputs: list[tuple[Tensor, Tensor]] = []
        self._tables: list[Tensor] = []
        for layer in self.network.modules():
            if getattr(layer, "sparse", False):  # clipping, DDP and most of torch's optimizers need dense gradients
                layer.sparse = False  # type: ignore[assignment]
                self._tables += layer.parameters(recurse=False)

    def trainer_defaults(self) -> dict[str, Any]:
        """Arguments of the Trainer, where the config does not give them."""
        return {}

    def start(self, trainer: Trainer) -> None:
        """Called before a fit, unless that resumes from a checkpoint."""

    def portable(self, state: State) -> State:
        """The trained state in the form that the model's own body takes."""
        return state

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": self.trainable(), "lr": self.lr}]

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        loss = (self.losses(batch) * batch.weights).sum()
        self.log("train/loss", loss, prog_bar=True, on_step=False, on_epoch=True, sync_dist=True, batch_size=1)
        return loss + self.penalty()

    def penalty(self) -> Tensor | float:
        return self.model.l2 * sum(kernel.square().sum() for kernel in self.penalised())

    def validation_step(self, batch: Batch, batch_idx: int) -> Tensor:
        logits = self(batch.features, batch.lengths)
        self._outputs.append((batch.rows[0], logits[0].double()))
        return logits

    def on_validation_epoch_end(self) -> None:
        """A clip's windows are averaged, and UAR is not a mean over batches, so the metrics wait for all of them."""
        if not self._outputs:
            return
        rows, outputs = (torch.cat(parts).cpu().numpy() for parts in zip(*self._outputs, strict=True))
        self._outputs.clear()
        examples, items = self.training_setup.examples, self.folds[0].validation
        is_whole = len(rows) == len(examples.rows_of(items))
        items = items if is_whole else np.unique(examples.item[rows])
        logits = examples.by_item(rows, outputs, items)
        self.validated = (self.global_step, logits) if is_whole else None
        self.log_dict(self.validation_metrics(items, logits), prog_bar=True, sync_dist=True)

    def configure_optimizers(self) -> Any:
        settings, epochs = self.training_setup.settings.optimizer, self.training_setup.settings.trainer.max_epochs
        groups = self.parameter_groups()
        if isinstance(settings, TorchOptimizer):
            optimizer = settings.component.make(groups, lr=self.lr)
        else:
            optimizer = RuleOptimizer(groups, settings, tables=self._tables)
        if settings.schedule == "one_cycle":
            steps = int(self.trainer.estimated_stepping_batches)
            cycle = OneCycleLR(optimizer, [group["lr"] for group in groups], steps, cycle_momentum=False)
            return {"optimizer": optimizer, "lr_scheduler": {"scheduler": cycle, "interval": "step"}}
        return {"optimizer": optimizer, "lr_scheduler": LambdaLR(optimizer, lambda done: settings.decay(done, epochs))}

    def lr_scheduler_step(self, scheduler: Any, metric: Any) -> None:
        # Augmented versions differ in their number of windows, so a fit may take a few more steps than was estimated.
        if not isinstance(scheduler, OneCycleLR) or scheduler.last_epoch + 1 < scheduler.total_steps:
            super().lr_scheduler_step(scheduler, metric)
