"""Fitting networks under Lightning."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment

from emotune.cache import fingerprint
from emotune.errors import UserError
from emotune.models.model import NeuralModel
from emotune.models.network import Network, stack
from emotune.training.checkpoint import Resume
from emotune.training.data_module import FoldsDataModule
from emotune.training.module import ClassifierModule
from emotune.training.setup import Fit, Pruner, TrainingFold, TrainingSetup


def fit_networks(
    model: NeuralModel, setup: TrainingSetup, folds: Sequence[TrainingFold], pruner: Pruner | None
) -> list[Fit]:
    if len(folds) != 1 and not model.stackable:
        return [fit for fold in folds for fit in fit_networks(model, setup, [fold], None)]
    network = stack([initial_network(model, setup, fold) for fold in folds])
    module = ClassifierModule(network, model, setup, folds, pruner)
    callbacks: list[Callback] = []
    if setup.runtime.checkpoints.folder:
        key = fingerprint(
            setup.identity(model), [(fold.train, fold.validation, fold.seed, fold.choice) for fold in folds]
        )
        callbacks.append(Resume(setup.runtime.checkpoints, key, setup.settings.trainer.checkpoint_seconds))
    with lightning_trainer(setup.settings.trainer.accelerator, int(module.last_epochs.max()), callbacks) as trainer:
        trainer.fit(module, datamodule=FoldsDataModule(model, setup, folds))
    return module.fits


def initial_network(model: NeuralModel, setup: TrainingSetup, fold: TrainingFold) -> Network:
    examples = setup.examples
    preprocessor = model.preprocessor(examples.layout)
    preprocessor.fit(examples, examples.rows_of(fold.train, training=True))
    torch.default_generator.manual_seed(fold.seed)
    return Network(model, examples.layout, setup.task.outputs, preprocessor)


@contextmanager
def lightning_trainer(accelerator: str, epochs: int, callbacks: list[Callback]) -> Iterator[Trainer]:
    if accelerator == "gpu" and not torch.cuda.is_available():
        raise UserError("trainer.accelerator=gpu, but PyTorch sees no CUDA device. Use trainer.accelerator=cpu.")
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    torch.set_flush_denormal(True)  # vanishing weights would slow the arithmetic many times over
    try:
        with warnings.catch_warnings(action="ignore"):
            yield Trainer(
                accelerator=accelerator,
                devices=1,
                max_epochs=epochs,
                callbacks=callbacks,
                logger=False,
                enable_checkpointing=False,
                enable_progress_bar=False,
                enable_model_summary=False,
                plugins=[LightningEnvironment()],  # one process, even inside a Slurm fold
            )
    except SystemExit as stop:  # Lightning's answer to Ctrl-C
        raise KeyboardInterrupt from stop
    finally:
        torch.set_flush_denormal(False)
