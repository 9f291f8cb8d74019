"""Lightning's checkpoints in the cache, so that an interrupted fit under the Trainer continues at its last epoch."""

import time
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import Checkpoint

from emotune.terminal import say
from emotune.training.checkpoint import packed, unpacked
from emotune.training.history import History


def is_whole(checkpoint: Path) -> bool:
    """A damaged one counts as absent, as any entry of the cache does. torch does not check the archive's sums."""
    try:
        with zipfile.ZipFile(checkpoint) as archive:
            return archive.testzip() is None
    except (OSError, zipfile.BadZipFile):
        return False


class Resumption(Checkpoint):
    """As a `Checkpoint`, it is called when the other callbacks have finished with an epoch."""

    def __init__(self, history: History, checkpoint: Path) -> None:
        self.history, self.checkpoint = history, checkpoint
        self.saved_at = time.monotonic()

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        is_due = time.monotonic() - self.saved_at >= self.history.setup.settings.trainer.checkpoint_seconds
        if not trainer.should_stop and trainer.strategy.reduce_boolean_decision(is_due, all=False):
            trainer.save_checkpoint(self.checkpoint, weights_only=False)
            self.saved_at = time.monotonic()

    def state_dict(self) -> dict[str, Any]:
        history = self.history
        arrays = packed(history.fits) | {"last_epochs": history.last_epochs}
        return {name: torch.from_numpy(np.array(a)) for name, a in arrays.items()} | {"done": history.epochs_done}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        history = self.history
        history.epochs_done = state["done"]
        arrays = {name: tensor.numpy() for name, tensor in state.items() if name != "done"}
        history.fits, history.last_epochs = unpacked(arrays), arrays["last_epochs"]
        say(f"Resuming a fit after epoch {history.epochs_done}.")
