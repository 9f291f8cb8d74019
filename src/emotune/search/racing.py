"""Dropping hopeless trials early."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from optuna import TrialPruned
from optuna.trial import FrozenTrial

MIN_RIVALS = 3
# A trial is hopeless with less than this share of the leader's gain over chance, once that gain is clear.
HOPELESS_SHARE, CLEAR_GAIN = 0.4, 0.1


@dataclass
class Race:
    """Drops a trial whose score at a checkpoint is neither among the earlier trials' best there, nor near them."""

    keep: float
    contender: float
    chance: float
    rivals: Callable[[], Sequence[FrozenTrial]]
    report: Callable[[int, float], None]
    steps: frozenset[int] = frozenset()
    """The checkpoints, as a `Pruner` counts them."""

    def judge(self, step: int, score: float) -> None:
        self.report(step, score)
        others = [rival.intermediate_values[step] for rival in self.rivals() if step in rival.intermediate_values]
        lead = max(others, default=0) - self.chance
        if score - self.chance > self.contender * lead:  # among good trials, early scores do not foretell the last
            return
        is_hopeless = lead > CLEAR_GAIN and score - self.chance < HOPELESS_SHARE * lead
        if is_hopeless or (len(others) >= MIN_RIVALS and score < np.quantile(others, 1 - self.keep)):
            raise TrialPruned
