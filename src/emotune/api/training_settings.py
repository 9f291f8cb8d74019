"""From a config's trainer, optimizer and batch keys to `TrainingSettings`."""

from typing import Any

from emotune.settings import build
from emotune.training.optimizers import Optimizer
from emotune.training.setup import BatchSettings, TrainerSettings, TrainingSettings


def training_settings(config: dict[str, Any]) -> TrainingSettings:
    return TrainingSettings(
        build(TrainerSettings, config["trainer"], "trainer"),
        build(BatchSettings, {key: config["data"][key] for key in BatchSettings.__struct_fields__}, "data"),
        build(Optimizer, config["optimizer"], "optimizer"),
    )
