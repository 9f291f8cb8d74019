"""The callbacks of one fit: the config's, and the one that keeps its history."""

from pathlib import Path
from typing import Any

import numpy as np
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import EarlyStopping, LearningRateFinder, ModelCheckpoint, WeightAveraging

from emotune.training.history import History
from emotune.training.setup import TrainingFold, TrainingSetup


class Recorder(Callback):
    """It is no part of the module, so that a subclass may override any of the module's hooks."""

    def __init__(self, history: History) -> None:
        self.history = history

    def on_fit_start(self, trainer: Trainer, module: Any) -> None:
        module.fuse(trainer.strategy.root_device.type == "cpu" and trainer.precision == "32-true")

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        # LearningRateFinder gives its rate to the optimizer alone, and the schedule would put the old one back.
        if module.lr != self.history.setup.settings.optimizer.lr and trainer.global_step == 0:
            trainer.strategy.setup_optimizers(trainer)

    def on_train_epoch_start(self, trainer: Trainer, module: Any) -> None:
        module.begin_epoch(trainer.current_epoch, trainer.global_rank)

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        history = self.history
        history.epochs_done += 1
        (metrics,) = module.training_metrics([0])
        history.require_finite(list(metrics.values()))
        if history.epochs_done % (trainer.check_val_every_n_epoch or 1) == 0:
            history.record(0, metrics, self._logits(trainer, module))
        is_over = trainer.strategy.reduce_boolean_decision(not history.running[0], all=False)
        trainer.should_stop = trainer.should_stop or is_over

    def _logits(self, trainer: Trainer, module: Any) -> np.ndarray:
        is_fresh = module.validated and module.validated[0] == trainer.global_step
        return module.validated[1] if is_fresh else self.history.validate([0])[0]


def callbacks_for(setup: TrainingSetup, fold: TrainingFold, folder: Path, resumes: bool) -> list[Callback]:
    callbacks = []
    for component in setup.settings.callbacks:
        # The shipped callbacks, and configs stored with them, name the headline of classes.
        headline = {"monitor": f"val/{setup.task.metric}"} if component.arguments.get("monitor") == "val/uar" else {}
        callback = component.make(**headline)
        # A refit has no validation set, and it already knows at which epoch the validated fits stopped.
        is_blind = not len(fold.validation) and str(getattr(callback, "monitor", "")).startswith("val")
        if isinstance(callback, EarlyStopping) and (is_blind or fold.choice):
            continue
        if isinstance(callback, LearningRateFinder) and resumes:  # the checkpoint has the rate that it found
            continue
        if isinstance(callback, ModelCheckpoint):
            given = Path(component.arguments.get("dirpath") or "checkpoints").expanduser()
            callback.dirpath = str(given / fold.name if given.is_absolute() else folder / given)
            if is_blind:  # it keeps the last epoch instead
                callback.monitor, callback.save_top_k = None, min(callback.save_top_k, 1)
        if isinstance(callback, WeightAveraging):  # buffers hold token numbers and indices, which a mean would corrupt
            callback._use_buffers = False
        callbacks.append(callback)
    return callbacks
