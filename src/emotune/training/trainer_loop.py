"""Fitting networks under Lightning's Trainer, one fold at a time."""

import gc
import inspect
import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import BatchSizeFinder, Checkpoint, LearningRateFinder, ModelSummary, ProgressBar
from pytorch_lightning.loggers import Logger
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from emotune.errors import UserError
from emotune.models.model import Model, NeuralModel
from emotune.terminal import say
from emotune.training.callbacks import Recorder, callbacks_for
from emotune.training.checkpoint import checkpoint_key, packed, unpacked
from emotune.training.components import instantiated, refuse_unknown
from emotune.training.data_module import FoldDataModule
from emotune.training.distributed import in_processes, placement, process_count
from emotune.training.history import History
from emotune.training.loggers import Loggers
from emotune.training.module import NetworkModule
from emotune.training.resumption import Resumption, is_whole
from emotune.training.setup import NO_CACHE, Fit, TrainerSettings, TrainingFold, TrainingSettings, TrainingSetup

WITHOUT_EFFECT = {
    "callbacks": "Name each as +callbacks.NAME._target_=CLASS.",
    "default_root_dir": "Each fit has a folder of its own in output_dir.",
    "limit_predict_batches": "The Trainer only fits.",
    "limit_test_batches": "The Trainer only fits, and the whole test set is scored afterwards.",
    "reload_dataloaders_every_n_epochs": "Every epoch draws its own batches.",
}
# Lightning's advice on what is settled here (features in memory, the chosen accelerator, a refit's lack of validation),
# and torch's complaint about Lightning.
NEEDLESS_WARNINGS = (
    ".*(does not have many workers|available but not used|across ranks is zero|LeafSpec|exists and is not empty)"
)


def check(settings: TrainingSettings, model: Model) -> None:
    """Refuses what the Trainer would, before any features are extracted."""
    arguments = settings.trainer_arguments
    known = [*TrainerSettings.__struct_fields__, *inspect.signature(Trainer).parameters]
    refuse_unknown(arguments, known, "trainer", "the Trainer")
    for name in sorted(WITHOUT_EFFECT.keys() & arguments.keys()):
        raise UserError(f"trainer.{name} would have no effect. {WITHOUT_EFFECT[name]}")
    process_count(settings)
    for callback in settings.callbacks:
        callback.require(Callback)
        if issubclass(callback.locate(), BatchSizeFinder):
            raise UserError(
                f"{callback.key}: the batch size is fixed before a fit begins. Set data.batch_size instead."
            )
        if issubclass(callback.locate(), LearningRateFinder) and model.lightning_module:
            raise UserError(
                f"{callback.key} finds one rate for all the weights, and this model has one for each layer. "
                "Set optimizer.lr, or search it with emotune sweep."
            )
    if settings.module:
        base = resolve_name(model.lightning_module) if model.lightning_module else NetworkModule
        settings.module.require(base, "model", "setup", "folds")


def fit_with_trainer(model: NeuralModel, setup: TrainingSetup, folds: Sequence[TrainingFold]) -> list[Fit]:
    """After an interruption the finished fits are reused, unless they ran code that may have been edited since."""
    cache = NO_CACHE if setup.settings.runs_own_code else setup.runtime.checkpoints
    keys = [checkpoint_key(model, setup, [fold]) if cache.folder else "" for fold in folds]
    fits = {index: unpacked(entry)[0] for index, key in enumerate(keys) if (entry := cache.get(key))}
    if fits:
        say(f"Reusing {len(fits)} finished fit(s).")
    if pending := [index for index in range(len(folds)) if index not in fits]:
        files = [cache.folder / key[:2] / f"{key}.ckpt" if cache.folder else None for key in keys]
        work = partial(_fit_each, model, setup, [(folds[index], files[index]) for index in pending])
        with in_processes(work, setup.settings) as results:
            for index, fit in zip(pending, results, strict=True):
                cache.put(keys[index], packed([fit]))
                fits[index] = fit
                if checkpoint := files[index]:
                    checkpoint.unlink(missing_ok=True)
    return [fits[index] for index in range(len(folds))]


def _fit_each(
    model: NeuralModel, setup: TrainingSetup, folds: Sequence[tuple[TrainingFold, Path | None]], rank: int
) -> Iterator[Fit]:
    for fold, checkpoint in folds:
        with TemporaryDirectory() as scratch, _in_plain_words():
            fit = _fit(model, setup, fold, setup.runtime.loggers or Unheard(Path(scratch)), checkpoint, rank)
        gc.collect()  # a Trainer and its module refer to each other, and would keep the optimizer's state
        yield fit


def _fit(
    model: NeuralModel, setup: TrainingSetup, fold: TrainingFold, loggers: Loggers, checkpoint: Path | None, rank: int
) -> Fit:
    own = setup.settings.module
    module: NetworkModule = own.make(model, setup, [fold]) if own else NetworkModule(model, setup, [fold])
    history = History(module)
    resumes = bool(checkpoint and is_whole(checkpoint))
    callbacks = callbacks_for(setup, fold, loggers.folder(fold.name), resumes)
    trainer = _trainer(module, loggers, [Recorder(history), *callbacks], rank)
    if checkpoint:  # only now, so that it has no bearing on `enable_checkpointing`
        trainer.callbacks.append(Resumption(history, checkpoint))  # type: ignore[attr-defined]
    if not resumes:
        module.start(trainer)
    trainer.fit(
        module,
        datamodule=FoldDataModule(model, setup, fold),
        ckpt_path=checkpoint if resumes else None,
        weights_only=True,
    )
    if not history.epochs_done:
        raise UserError("The Trainer ran no epoch. Check its limits, such as trainer.max_steps.")
    (fit,) = history.fits
    module.to("cpu", torch.float32)
    if not history.keeps_best(0) or not fit.curve:
        # The last epoch may have gone unvalidated, and a callback may have put averaged weights in at the end.
        if fit.curve and fit.curve[-1]["epoch"] == history.epochs_done:
            del fit.curve[-1:], fit.path[-1:]
        history.record(0, module.training_metrics([0])[0], history.validate([0])[0])
    fit.state = {name: tensor.float() if tensor.is_floating_point() else tensor for name, tensor in fit.state.items()}
    history.finished()
    fit.state = module.portable(fit.state)
    return fit


def _trainer(module: NetworkModule, loggers: Loggers, callbacks: list[Callback], rank: int) -> Trainer:
    settings, fold = module.training_setup.settings, module.folds[0]
    defaults = {
        "enable_checkpointing": any(isinstance(callback, Checkpoint) for callback in callbacks),
        "enable_progress_bar": any(isinstance(callback, ProgressBar) for callback in callbacks),
        "enable_model_summary": any(isinstance(callback, ModelSummary) for callback in callbacks),
        "num_sanity_val_steps": 0,
        "log_every_n_steps": 1,
    }
    arguments = defaults | module.trainer_defaults() | instantiated(settings.trainer_arguments, "trainer")
    if not len(fold.validation):
        arguments |= {"limit_val_batches": 0, "num_sanity_val_steps": 0}
    if fold.choice:
        arguments |= {"min_epochs": None, "min_steps": None}
    named = arguments.pop("logger", None)
    every_logger = [
        *loggers.lightning_loggers(fold.name),
        *([LiveLogger(loggers, fold.name, rank)] if loggers.is_live else ()),
        *(named if isinstance(named, list) else [named] if isinstance(named, Logger) else ()),
    ]
    try:
        return Trainer(
            **placement(settings, arguments, rank),
            max_epochs=settings.trainer.max_epochs,
            callbacks=callbacks,
            logger=every_logger or named or False,
            default_root_dir=loggers.folder(fold.name),
            reload_dataloaders_every_n_epochs=1,
        )
    except (TypeError, ValueError) as error:
        raise UserError(f"The Trainer refuses its arguments: {error}") from error


class Unheard(Loggers):
    """For a search's trials: callbacks that insist on a logger get one, and nothing is kept."""

    is_live = True


class LiveLogger(Logger):
    """Passes on whatever the module and the callbacks log."""

    name, version = "", ""

    def __init__(self, loggers: Loggers, fit: str, rank: int) -> None:
        super().__init__()
        self.loggers, self.fit, self.rank = loggers, fit, rank

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        counted = {"epoch": metrics["epoch"] + 1} if "epoch" in metrics else {}  # curves count epochs from 1
        if self.rank == 0:
            self.loggers.log(self.fit, {name: float(value) for name, value in metrics.items()} | counted)

    def log_hyperparams(self, *arguments: Any, **options: Any) -> None:
        """The tracker has the config."""


@contextmanager
def _in_plain_words() -> Iterator[None]:
    """Without Lightning's banners, which every fit would repeat. Warnings, the user's above all, are left alone."""
    banners = [logging.getLogger(f"{name}.utilities.rank_zero") for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in banners]
    try:
        for logger in banners:
            logger.setLevel(logging.WARNING)
        warnings.filterwarnings("ignore", NEEDLESS_WARNINGS)
        yield
    except SystemExit as ending:  # Lightning's answer to Ctrl-C
        raise KeyboardInterrupt from ending
    except (MisconfigurationException, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not str(error).startswith("Early stopping conditioned on"):
            raise
        raise UserError(f"Lightning refuses these settings: {error}") from error
    finally:
        for logger, level in zip(banners, levels, strict=True):
            logger.setLevel(level)
