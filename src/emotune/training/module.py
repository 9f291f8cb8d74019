"""The LightningModule that trains any network, one fold or a stack of them."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from pytorch_lightning import LightningModule

from emotune.models.layers import Fusable, MemberDropout
from emotune.models.model import NeuralModel
from emotune.models.network import Network, score_items
from emotune.training.data_module import Batch
from emotune.training.setup import Diverged, Fit, Pruner, TrainingFold, TrainingSetup
from emotune.training.stepper import Stepper


class ClassifierModule(LightningModule):
    """Members share each step but nothing else: each has its own batches, optimizer state, dropout and stopping."""

    def __init__(
        self,
        network: Network,
        model: NeuralModel,
        setup: TrainingSetup,
        folds: Sequence[TrainingFold],
        pruner: Pruner | None,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.network, self.setup, self.folds, self.pruner = network, setup, folds, pruner
        self.loss, self.l2 = setup.task.loss(model.loss), model.l2
        self.targets = torch.from_numpy(setup.task.targets(np.arange(setup.task.outputs), model.label_smoothing))
        self.last_epochs = np.array(
            [round(fold.choice.get("epoch", setup.settings.trainer.max_epochs)) for fold in folds]
        )
        self.fits = [Fit() for _ in folds]
        self.epochs_done = 0

    @property
    def running(self) -> np.ndarray:
        return self.last_epochs > self.epochs_done

    def configure_optimizers(self) -> None:
        # Not a torch optimizer: those keep one step count for a whole tensor, which here spans members.
        self.stepper = Stepper(self.network, len(self.folds), self.setup.settings.optimizer, self.l2)
        for layer in self.network.modules():
            if isinstance(layer, Fusable):
                layer.fused = self.device.type == "cpu"

    def training_step(self, batches: Callable[..., Iterator[Batch]]) -> None:
        if self.running.any():
            self._seed_epoch()
            self._review_epoch(*self._train_epoch(batches(self.epochs_done, self.running, self.device)))
        self.trainer.should_stop = not self.running.any()

    def _seed_epoch(self) -> None:
        """Randomness follows from the seed and the epoch alone, so a resumed fit continues exactly."""
        seeds = [fold.seed for fold in self.folds]
        for site, layer in enumerate(self.network.modules()):
            if isinstance(layer, MemberDropout):
                layer.begin_epoch(seeds, site, self.epochs_done)
        generator = torch.cuda.default_generators[self.device.index] if self.on_gpu else torch.default_generator
        generator.manual_seed(seeds[0] + self.epochs_done + 1)

    def _train_epoch(self, batches: Iterator[Batch]) -> np.ndarray:
        """(2, members): the mean loss and the accuracy over the epoch's batches, under the class weights."""
        self.network.train()
        rate, seen = self.setup.settings.optimizer.rate(self.epochs_done, self.setup.settings.trainer.max_epochs), []
        for batch in batches:
            logits = self.network(batch.features, batch.lengths)
            losses = self.loss(logits, batch.targets)
            gradients = torch.autograd.grad(losses, self.stepper.parameters, batch.weights, allow_unused=True)
            self.stepper.step(gradients, batch.active, rate)
            seen.append((losses.detach(), logits.detach(), batch.targets, batch.weights))
        losses, logits, targets, weights = (torch.cat(parts, 1) for parts in zip(*seen, strict=True))
        measures = torch.stack([losses, logits.argmax(2) == targets.argmax(2)])
        return ((measures * weights).sum(2) / weights.sum(1).clamp(min=1e-12)).cpu().numpy()

    def _review_epoch(self, losses: np.ndarray, scores: np.ndarray) -> None:
        members = np.flatnonzero(self.running).tolist()
        epoch = self.epochs_done = self.epochs_done + 1
        self._require_finite(losses[members])
        patience = self.setup.settings.trainer.patience
        if self.pruner and not patience and epoch not in self.pruner.steps and self.running[members].all():
            return  # a search looks only at its checkpoints
        self.network.eval()
        items = [fold.validation[: None if index in members else 0] for index, fold in enumerate(self.folds)]
        logits = score_items(self.network, self.setup.examples, items)
        for member in members:
            self._require_finite(logits[member])
            point = {"epoch": epoch, "train_loss": float(losses[member]), "train_score": float(scores[member])}
            self._record(member, epoch, point, logits[member])
        if self.pruner and epoch in self.pruner.steps and self.running.any():
            self.pruner.judge(epoch, [fit.logits for fit in self.fits])

    def _record(self, member: int, epoch: int, point: dict[str, float], logits: np.ndarray) -> None:
        fold, fit, patience = self.folds[member], self.fits[member], self.setup.settings.trainer.patience
        if len(fold.validation):
            labels = self.setup.labels[fold.validation]
            losses = self.loss(torch.from_numpy(logits), self.targets[labels]).numpy()
            point["validation_loss"] = float(np.average(losses, weights=self.setup.weights(labels)))
            point["validation_score"] = self.setup.score(fold.validation, logits)
        fit.curve.append(point)
        if patience and not fold.choice and len(fold.validation):
            fit.path.append(logits)
            best = max(fit.curve, key=lambda point: (point["validation_score"], -point["validation_loss"]))
            if best is point:
                fit.state, fit.choice, fit.logits = self.network.member(member), {"epoch": epoch}, logits
            elif epoch - best["epoch"] >= patience:
                self.last_epochs[member] = epoch
        else:
            fit.choice, fit.logits = {"epoch": epoch}, logits
            if epoch == self.last_epochs[member]:
                fit.state = self.network.member(member)

    def _require_finite(self, values: np.ndarray) -> None:
        if not np.isfinite(values).all():
            raise Diverged(
                f"Training diverged: the loss became NaN or infinite in epoch {self.epochs_done}. "
                f"Lower optimizer.lr (now {self.setup.settings.optimizer.lr:g})."
            )
