"""Choosing among trials whose scores are noisy."""

from collections.abc import Mapping, Sequence

import numpy as np

from emotune.errors import UserError
from emotune.search.held_out import HeldOut
from emotune.search.study import Trial
from emotune.tasks.task import Task

# Standard errors by which a trial must beat the default. The best of dozens of equally good trials leads by about two.
EVIDENCE = 2.0
AVERAGED = 4
MIN_GROUPS, MAX_BLOCKS = 3, 40
# Losses within this share of one another are a tie. Within a family, where luck is most of any difference, it is wider.
TIE, FAMILY_TIE = 0.01, 0.05


def complete(trials: Sequence[Trial]) -> list[Trial]:
    if not (finished := [trial for trial in trials if trial.state == "complete"]):
        raise UserError("No trial ran to its end; trials.csv says why. Allow more trials or time, or mend the space.")
    return finished


def highest(trials: Sequence[Trial], held_out: HeldOut, task: Task) -> Trial:
    def score(trial: Trial) -> float | None:
        """A trial's own score includes any items that are hidden."""
        return trial.score if held_out.shown is None else task.objective(held_out.labels, held_out.logits(trial.number))

    return max(complete(trials), key=lambda trial: (score(trial), -trial.number))


def best_supported(trials: Sequence[Trial], held_out: HeldOut, task: Task, evidence: float = EVIDENCE) -> Trial:
    """The trial whose gain over the default has the highest lower bound. The default's own bound is zero."""
    default, *_ = finished = complete(trials)
    if default.number:
        return highest(trials, held_out, task)
    scores = _jackknife(finished, held_out, task)
    gains, errors = _with_errors(scores - scores[0])
    return finished[int(np.argmax(gains - evidence * errors))]


def near_best(trials: Sequence[Trial], held_out: HeldOut, task: Task, count: int = AVERAGED) -> list[Trial]:
    """The best few of the trials that the best does not clearly beat. The default is one, if it is among those."""
    finished = complete(trials)
    scores = _jackknife(finished, held_out, task)
    gains, errors = _with_errors(scores - scores[scores[:, 0].argmax()])
    near = [finished[place] for place in np.argsort(-gains, kind="stable") if gains[place] >= -EVIDENCE * errors[place]]
    default = [trial for trial in near[count:] if trial.number == 0]
    return near[: max(count - len(default), 1)] + default


def _jackknife(trials: Sequence[Trial], held_out: HeldOut, task: Task) -> np.ndarray:
    """For each trial its score, and then its score without each speaker or, with too few, each block of items."""
    groups = np.unique(held_out.groups, return_inverse=True)[1]
    blocks = (groups if groups.max() + 1 >= MIN_GROUPS else np.arange(len(groups))) % MAX_BLOCKS
    kept = [np.ones(len(blocks), bool), *(blocks != block for block in np.unique(blocks))]
    all_logits = (held_out.logits(trial.number) for trial in trials)
    return np.array([[task.objective(held_out.labels[own], logits[own]) for own in kept] for logits in all_logits])


def _with_errors(jackknife: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return jackknife[:, 0], jackknife[:, 1:].std(1) * np.sqrt(jackknife.shape[1] - 2)


def best_ensemble(families: Sequence[Sequence[Trial]], held_out: HeldOut, task: Task) -> list[Trial]:
    """At most one trial of each family, by forward selection on the loss, which is steadier than UAR.

    In a tie the earlier trial of a family wins, and so does the earlier family: list the cheaper first.
    """
    logits = {trial.number: task.standardised(held_out.logits(trial.number)) for family in families for trial in family}

    def least_loss(options: Mapping[int, np.ndarray], tie: float = TIE) -> tuple[int, float]:
        losses = {number: task.tempered_loss(held_out.labels, own, 1) for number, own in options.items()}
        return next((number, loss) for number, loss in losses.items() if loss <= min(losses.values()) * (1 + tie))

    left = [
        least_loss({trial.number: logits[trial.number] for trial in family}, FAMILY_TIE)[0]
        for family in families
        if family
    ]
    chosen, total, reached = [], np.zeros(()), np.inf
    while left:
        number, loss = least_loss({number: total + logits[number] for number in left})
        if loss > reached * (1 - TIE):
            break
        chosen.append(left.pop(left.index(number)))
        total, reached = total + logits[number], loss
    trials = {trial.number: trial for family in families for trial in family}
    return [trials[number] for number in chosen]
