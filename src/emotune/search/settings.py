"""What a search is told."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from optuna.distributions import BaseDistribution

from emotune.dataset.splits import Folds
from emotune.evaluation.experiment import Experiment
from emotune.search.distributions import Distributions, Params, grid
from emotune.search.methods import Method
from emotune.settings import Count, Positive, Settings, Share


class SearchSettings(Settings, frozen=True):
    trials: Count
    minutes: Positive | None
    start: Literal["default", "random"]
    selection: Literal["average", "evidence", "highest"]
    folds: Folds
    racing: bool
    checkpoints: tuple[Count, ...]
    """Epochs at which a trial may be dropped."""
    keep: Share
    """The share of trials that pass each checkpoint."""
    workers: Count | None
    storage: str | None
    contender: Share
    """A trial with more than this share of the leader's gain over chance is never dropped."""
    promising: tuple[str, ...] = ()
    nested: bool | None = None


@dataclass(frozen=True)
class Plan:
    settings: SearchSettings
    method: Method
    seed: int
    space: dict[str, BaseDistribution]
    defaults: Params
    """The searched keys as they stand without a search. They are the first trial, and may lie outside the space."""
    pinned: Params
    experiment_for: Callable[[Params], Experiment]
    folder: Path
    name: str
    """Tells this sweep from others in a shared database."""
    queue: Sequence[Params] = ()
    """If there are any, these points are tried, in place of the method's."""
    passes: Sequence[Params] = ()
    """Points whose features hold those of others."""
    promising: Distributions = field(default_factory=dict)

    @cached_property
    def is_nested(self) -> bool:
        """Whether each test fold has a search of its own, which costs too much to do unasked for networks."""
        if self.settings.nested is not None:
            return self.settings.nested
        default = self.experiment_for(self.defaults)
        return default.data.split.kind != "auto" or not any(branch.model.has_epochs for branch in default.branches)

    @property
    def weighs_cost(self) -> bool:
        """Times vary, and a lone worker with no time limit is meant to repeat its sweep exactly."""
        return self.settings.selection != "highest" and bool(self.settings.minutes or self.settings.workers != 1)

    @cached_property
    def trial_count(self) -> int:
        """No point is tried twice, so a small space ends the search early."""
        if self.queue:
            return len(self.queue)
        points = list(grid(self.space))
        return (
            min(self.settings.trials, len(points) + (self.defaults not in points)) if points else self.settings.trials
        )
