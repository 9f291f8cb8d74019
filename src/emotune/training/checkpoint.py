"""Checkpoints in the cache, so that the same command continues after an interruption."""

import json
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from emotune.cache import Arrays, fingerprint
from emotune.models.model import Model
from emotune.terminal import say
from emotune.training.history import History
from emotune.training.rule_optimizer import RuleOptimizer
from emotune.training.setup import Fit, TrainingFold, TrainingSetup


class Checkpoint:
    """Of a stack in the middle of its fit."""

    def __init__(self, history: History, optimizer: RuleOptimizer) -> None:
        self.history, self.optimizer, self.cache = history, optimizer, history.setup.runtime.checkpoints
        self.key = checkpoint_key(history.learner.model, history.setup, history.folds) if self.cache.folder else ""
        self.saved_at, self.has_saved = time.monotonic(), False

    def restore(self) -> None:
        if (entry := self.cache.get(self.key)) is None:
            return
        for name, tensor in self._live_tensors().items():
            tensor.copy_(torch.from_numpy(entry[name]))
        self.optimizer.param_groups[0]["steps"] = entry["steps"].tolist()
        self.history.epochs_done, self.history.last_epochs = int(entry["epochs_done"]), entry["last_epochs"]
        self.history.fits = unpacked(entry)
        say(f"Resuming a fit after epoch {self.history.epochs_done}.")

    def save_if_due(self) -> None:
        history = self.history
        is_due = time.monotonic() - self.saved_at >= history.setup.settings.trainer.checkpoint_seconds
        if not self.cache.folder or not (is_due or (self.has_saved and not history.running.any())):
            return
        entry: dict[str, Any] = {name: tensor.cpu().numpy() for name, tensor in self._live_tensors().items()}
        entry |= {"epochs_done": history.epochs_done, "last_epochs": history.last_epochs}
        self.cache.put(self.key, entry | {"steps": self.optimizer.param_groups[0]["steps"]} | packed(history.fits))
        self.saved_at, self.has_saved = time.monotonic(), True

    def _live_tensors(self) -> dict[str, torch.Tensor]:
        pairs = map(self.optimizer.slots, self.optimizer.param_groups[0]["params"])
        slots = {f"slot{i}.{j}": slot for i, pair in enumerate(pairs) for j, slot in enumerate(pair)}
        return slots | self.history.learner.state_dict()


def checkpoint_key(model: Model, setup: TrainingSetup, folds: Sequence[TrainingFold]) -> str:
    return fingerprint(setup.identity(model), [(fold.train, fold.validation, fold.seed, fold.choice) for fold in folds])


def packed(fits: Sequence[Fit]) -> Arrays:
    entry = {"fits": np.frombuffer(json.dumps([(fit.choice, fit.curve) for fit in fits]).encode(), np.uint8)}
    for index, fit in enumerate(fits):
        entry |= {f"fit{index}.{name}": tensor.numpy() for name, tensor in fit.state.items()}
        entry |= {f"logits{index}": fit.logits, f"path{index}": np.array(fit.path)}
    return entry


def unpacked(entry: Arrays) -> list[Fit]:
    fits = []
    for index, (choice, curve) in enumerate(json.loads(entry["fits"].tobytes())):
        prefix = f"fit{index}."
        state = {name.removeprefix(prefix): torch.from_numpy(a) for name, a in entry.items() if name.startswith(prefix)}
        fits.append(Fit(state, choice, entry[f"logits{index}"], curve, list(entry[f"path{index}"])))
    return fits
