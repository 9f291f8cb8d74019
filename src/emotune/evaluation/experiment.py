"""Everything that decides a run's result."""

from dataclasses import dataclass

from emotune.dataset.settings import DataSettings, InputSettings
from emotune.models.model import Model
from emotune.training.setup import TrainingSettings


@dataclass(frozen=True)
class BranchSettings:
    """One component of a classifier. Calibration weighs the branches' logits into one answer."""

    inputs: InputSettings
    model: Model
    training: TrainingSettings


@dataclass(frozen=True)
class Experiment:
    seed: int
    data: DataSettings
    branches: tuple[BranchSettings, ...]
    training: TrainingSettings
    """Its class weights calibrate the whole, and its number of members is that of every branch."""
