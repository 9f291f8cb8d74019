"""A trial's score (the paper's Eq. 1): mean UAR over folds of the development data, with racing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from optuna import TrialPruned
from optuna.trial import FrozenTrial

from emotune.cache import Cache
from emotune.evaluation.calibration import fit_calibration
from emotune.evaluation.dataset import Dataset
from emotune.evaluation.protocol import problems_of
from emotune.evaluation.recipe import Recipe
from emotune.evaluation.scores import uar
from emotune.evaluation.splits import Fold
from emotune.search.settings import SearchSettings
from emotune.training.fitting import fit_together, job_for
from emotune.training.job import Referee

MIN_RIVALS = 3
FOLDS_BEFORE_JUDGING = 2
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
    score: float | None = None

    def judge(self, step: int, score: float) -> None:
        self.score = score
        self.report(step, score)
        others = [rival.intermediate_values[step] for rival in self.rivals() if step in rival.intermediate_values]
        lead = max(others, default=0) - self.chance
        if score - self.chance > self.contender * lead:  # among good trials, early scores do not foretell the last
            return
        is_hopeless = lead > CLEAR_GAIN and score - self.chance < HOPELESS_SHARE * lead
        if is_hopeless or (len(others) >= MIN_RIVALS and score < np.quantile(others, 1 - self.keep)):
            raise TrialPruned


def cross_validate(
    dataset: Dataset, recipe: Recipe, folds: Sequence[Fold], settings: SearchSettings, race: Race
) -> float:
    problems = problems_of(dataset, recipe, Cache(None))
    jobs = [job_for(problems[0], *fold, [recipe.seed, index]) for index, fold in enumerate(folds)]

    def mean_uar(logits: Sequence[np.ndarray]) -> float:
        return float(
            np.mean(
                [uar(dataset.labels[fold.held_out], own.argmax(1)) for fold, own in zip(folds, logits, strict=False)]
            )
        )

    referee = Referee(
        frozenset(settings.checkpoints if settings.racing else ()),
        lambda epoch, logits: race.judge(epoch, mean_uar(logits)),
    )
    branches: list[list[np.ndarray]] = []
    for (_, model), problem in zip(recipe.branches, problems, strict=True):
        races = settings.racing and not branches  # a fusion is judged by its first half
        if model.stackable:
            fits = fit_together(model, problem, jobs, referee if races else replace(referee, epochs=frozenset()))
        else:
            fits = fit_together(model, problem, jobs[:FOLDS_BEFORE_JUDGING], None)
            if races and len(jobs) > len(fits):
                race.judge(0, mean_uar([fit.logits for fit in fits]))
            fits += fit_together(model, problem, jobs[FOLDS_BEFORE_JUDGING:], None)
        branches.append([fit.logits for fit in fits])
    if len(branches) == 1:
        return mean_uar(branches[0])
    labels = dataset.labels[np.concatenate([fold.held_out for fold in folds])]
    pooled = np.stack([np.concatenate(branch) for branch in branches])
    calibration = fit_calibration(pooled, labels, problems[0].class_weights(labels)[labels])
    return mean_uar([calibration.probabilities(np.stack(own)) for own in zip(*branches, strict=True)])
