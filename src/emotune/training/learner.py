"""All of the LightningModule that needs no Trainer. The stacked loop runs it without importing Lightning."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from emotune.models.layers import Fusable, MemberDropout
from emotune.models.model import NeuralModel
from emotune.models.network import Network, stack
from emotune.training.batches import Batch
from emotune.training.setup import TrainingFold, TrainingSetup

UNPENALISED = ("bias", "recurrent", "embedding", "norm")


class Learner(nn.Module):
    """A network for each fold, as the members of one stack, and their losses."""

    def __init__(self, model: NeuralModel, setup: TrainingSetup, folds: Sequence[TrainingFold]) -> None:
        super().__init__()
        self.model, self.training_setup, self.folds = model, setup, folds
        self.network = stack([initial_network(model, setup, fold) for fold in folds])
        self.criterion = setup.task.loss(model.loss)
        self._seen: list[tuple[Tensor, ...]] = []

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        return self.network(features, lengths)

    def losses(self, batch: Batch) -> Tensor:
        """(members, batch size). They count towards `training_metrics`."""
        logits = self(batch.features, batch.lengths)
        losses = self.criterion(logits, batch.targets)
        self._seen.append((losses.detach(), logits.detach(), batch.weights, batch.rows))
        return losses

    def trainable(self) -> list[Tensor]:
        return [parameter for parameter in self.parameters() if parameter.requires_grad]

    def penalised(self) -> list[Tensor]:
        """L2 adds l2 * sum(w^2) over kernels to the loss, as Keras's kernel_regularizer does."""
        named = self.network.named_parameters() if self.model.l2 else ()
        return [p for name, p in named if p.requires_grad and not any(part in name for part in UNPENALISED)]

    def fuse(self, is_fused: bool) -> None:
        """The compiled operators take float32 on the CPU."""
        for layer in self.network.modules():
            if isinstance(layer, Fusable):
                layer.fused = is_fused

    def begin_epoch(self, epoch: int, rank: int = 0) -> None:
        """Randomness follows from the seeds and the epoch alone, so a resumed fit continues exactly."""
        self._seen.clear()
        seeds, size = [fold.seed for fold in self.folds], self.training_setup.settings.batches.batch_size
        for site, layer in enumerate(self.network.modules()):
            if isinstance(layer, MemberDropout):
                layer.begin_epoch(seeds, site, epoch, rank, min(size, len(self.training_setup.examples.item)))
        device = next(self.parameters()).device
        generator = torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator
        generator.manual_seed(seeds[0] + epoch + 1 + rank * 2**20)

    def training_metrics(self, members: Sequence[int], with_score: bool = True) -> list[dict[str, float]]:
        """The mean loss of the epoch's batches so far, and the score of their examples."""
        if not self._seen:  # a subclass works out its own losses
            return [{} for _ in members]
        *values, rows = (torch.cat(parts, 1).cpu() for parts in zip(*self._seen, strict=True))
        losses, logits, weights = (tensor.float().numpy() for tensor in values)
        starts = np.cumsum([0, *(seen[0].shape[1] for seen in self._seen[:-1])])
        means = (losses * weights).sum(1) / (rows.numpy()[:, starts] >= 0).sum(1).clip(1)
        metrics = [{"train/loss": float(means[member])} for member in members]
        for member, own in zip(members, metrics if with_score else (), strict=False):
            real = rows[member].numpy() >= 0
            items = self.training_setup.examples.item[rows[member].numpy()[real]]
            own["train/score"] = self.training_setup.score(items, logits[member, real])
        return metrics

    def validation_metrics(self, items: np.ndarray, logits: np.ndarray) -> dict[str, float]:
        setup, labels = self.training_setup, self.training_setup.labels[items]
        targets = setup.targets(items, self.model.label_smoothing)
        losses = self.criterion(torch.from_numpy(logits), torch.from_numpy(targets)).numpy()
        return {
            "val/loss": float(np.average(losses, weights=setup.weights(labels))),
            f"val/{setup.task.metric}": setup.task.objective(labels, logits),
        }


def initial_network(model: NeuralModel, setup: TrainingSetup, fold: TrainingFold) -> Network:
    examples = setup.examples
    preprocessor = model.preprocessor(examples.layout)
    preprocessor.fit(examples, examples.rows_of(fold.train, training=True))
    torch.default_generator.manual_seed(fold.seed)
    return Network(model, examples.layout, setup.task.outputs, preprocessor)
