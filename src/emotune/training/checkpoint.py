"""Checkpoints in the cache, so that the same command continues a long fit after an interruption."""

import json
import time
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback

from emotune.cache import Cache
from emotune.terminal import say
from emotune.training.module import ClassifierModule


class Resume(Callback):
    def __init__(self, cache: Cache, key: str, seconds: float) -> None:
        self.cache, self.key, self.seconds = cache, key, seconds
        self.saved_at = time.monotonic()
        self.has_saved = False

    def on_train_start(self, trainer: Any, module: Any) -> None:
        if (entry := self.cache.get(self.key)) is None:
            return
        for name, tensor in _live_tensors(module).items():
            tensor.copy_(torch.from_numpy(entry[name]))
        record = json.loads(entry["record"].tobytes())
        module.epochs_done, module.last_epochs = record["epochs_done"], entry["last_epochs"]
        module.stepper.counts = entry["counts"]
        for index, fit in enumerate(module.fits):
            prefix = f"fit{index}."
            fit.state = {n.removeprefix(prefix): torch.from_numpy(a) for n, a in entry.items() if n.startswith(prefix)}
            fit.logits, (fit.choice, fit.curve) = entry[f"logits{index}"], record["fits"][index]
            fit.path = list(entry[f"path{index}"])
        say(f"Resuming a fit after epoch {module.epochs_done}.")

    def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
        is_last = not module.running.any()
        if time.monotonic() - self.saved_at < self.seconds and not (is_last and self.has_saved):
            return
        record = {"epochs_done": module.epochs_done, "fits": [(fit.choice, fit.curve) for fit in module.fits]}
        entry = {name: tensor.cpu().numpy() for name, tensor in _live_tensors(module).items()}
        entry |= {"record": np.frombuffer(json.dumps(record).encode(), np.uint8)}
        entry |= {"last_epochs": module.last_epochs, "counts": module.stepper.counts}
        for index, fit in enumerate(module.fits):
            entry |= {f"fit{index}.{name}": tensor.numpy() for name, tensor in fit.state.items()}
            entry[f"logits{index}"] = fit.logits
            entry[f"path{index}"] = np.array(fit.path)
        self.cache.put(self.key, entry)
        self.saved_at, self.has_saved = time.monotonic(), True


def _live_tensors(module: ClassifierModule) -> dict[str, torch.Tensor]:
    slots = {f"slot{i}.{j}": slot for i, pair in enumerate(module.stepper.slots) for j, slot in enumerate(pair)}
    return slots | {f"network.{name}": tensor for name, tensor in module.network.state_dict().items()}
