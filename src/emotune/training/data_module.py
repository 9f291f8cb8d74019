"""The LightningDataModule of one fold."""

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader, DistributedSampler, Sampler

from emotune.models.model import NeuralModel
from emotune.training.batches import Batch, Batches, Epoch
from emotune.training.setup import TrainingFold, TrainingSetup


class FoldDataModule(LightningDataModule):
    """Each epoch has its own order and its own versions of the clips, so the Trainer reloads it every epoch."""

    def __init__(self, model: NeuralModel, setup: TrainingSetup, fold: TrainingFold) -> None:
        super().__init__()
        self.batches = Batches(model, setup, [fold])
        self.repeats_batches = bool(setup.settings.trainer_arguments.get("overfit_batches"))

    def train_dataloader(self) -> DataLoader[Batch]:
        """Under DDP, Lightning deals these batches out to the processes."""
        epoch = self.trainer.current_epoch if self.trainer and not self.repeats_batches else 0
        return _loader(self.batches.training(epoch, np.ones(1, bool)))

    def val_dataloader(self) -> DataLoader[Batch]:
        """Every process scores all of it, so that none is counted twice and all come to the same decisions."""
        batches, is_shared = self.batches.validation(), self.trainer and self.trainer.world_size > 1
        return _loader(batches, DistributedSampler(batches, 1, 0, shuffle=False) if is_shared else None)


def _loader(batches: Epoch, sampler: Sampler[int] | None = None) -> DataLoader[Batch]:
    # Without a generator of its own it would draw from the one that dropout uses.
    return DataLoader(batches, batch_size=None, sampler=sampler, generator=torch.Generator())
