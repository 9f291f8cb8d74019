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
from emotune.training.job import Fit, Job, Problem, Referee
from emotune.training.module import ClassifierModule


def fit_networks(model: NeuralModel, problem: Problem, jobs: Sequence[Job], referee: Referee | None) -> list[Fit]:
    if len(jobs) != 1 and not model.stackable:
        return [fit for job in jobs for fit in fit_networks(model, problem, [job], None)]
    network = stack([initial_network(model, problem, job) for job in jobs])
    module = ClassifierModule(network, model, problem, jobs, referee)
    callbacks: list[Callback] = []
    if problem.checkpoints.folder:
        key = fingerprint(problem.identity(model), [(job.train, job.validation, job.seed, job.stop) for job in jobs])
        callbacks.append(Resume(problem.checkpoints, key, problem.trainer.checkpoint_seconds))
    with lightning_trainer(problem.trainer.accelerator, int(module.last_epochs.max()), callbacks) as trainer:
        trainer.fit(module, datamodule=FoldsDataModule(model, problem, jobs))
    return module.fits


def initial_network(model: NeuralModel, problem: Problem, job: Job) -> Network:
    examples = problem.examples
    front = model.front(examples.layout)
    front.fit(examples, examples.rows_of(job.train, training=True))
    torch.default_generator.manual_seed(job.seed)
    return Network(model, examples.layout, problem.classes, front)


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
                plugins=[LightningEnvironment()],  # one process, even inside a Slurm job
            )
    except SystemExit as stop:  # Lightning's answer to Ctrl-C
        raise KeyboardInterrupt from stop
    finally:
        torch.set_flush_denormal(False)
