"""A worker takes trials one after another, never waiting for another worker's."""

import gc
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import optuna

from emotune.dataset.dataset import NO_ITEMS, Dataset
from emotune.dataset.splits import Fold
from emotune.errors import FULL_DISK, UserError
from emotune.files import write_csv
from emotune.parallel import single_threaded
from emotune.search.distributions import Params
from emotune.search.held_out import HeldOut
from emotune.search.methods import Proposer
from emotune.search.objective import cross_validate
from emotune.search.racing import Race
from emotune.search.settings import Plan
from emotune.search.storage import open_storage
from emotune.search.study import SharedStudy, TrialFailed
from emotune.training.setup import Diverged

FINAL = "search"
TABLE_FILE = "trials.csv"
COORDINATOR_LOCK = "coordinator"
FAILURES_BEFORE_STOPPING = 3


class Part(NamedTuple):
    """The folds that one study's trials are scored on, and the items that it must never see."""

    folds: list[Fold]
    test_items: np.ndarray

    def held_out(self, dataset: Dataset, folder: Path, name: str) -> HeldOut:
        items = np.concatenate([fold.held_out for fold in self.folds])
        return HeldOut(folder, name, dataset.labels[items], dataset.splitter.groups[items], items)


def searched_parts(plan: Plan, dataset: Dataset) -> dict[str, Part]:
    """The last study chooses the saved model. In a nested search each test fold has one before it."""
    outer = {FINAL: dataset.folds[0]}
    if len(dataset.folds) > 1:
        outer = {f"fold{index}": fold for index, fold in enumerate(dataset.folds) if plan.is_nested}
        outer[FINAL] = Fold(dataset.splitter.trainable, NO_ITEMS)
    divide = partial(dataset.splitter.validation_folds, count=plan.settings.folds, official=False)
    return {name: Part(divide(fold), fold.held_out) for name, fold in outer.items()}


def work(plan: Plan, dataset: Dataset, launch_id: str) -> None:
    def is_wanted() -> bool:
        with storage.locked("claim"):  # so that no other worker's test is taken for the coordinator
            return storage.is_locked(COORDINATOR_LOCK)

    parts = searched_parts(plan, dataset)
    near = plan.defaults if plan.settings.start == "default" else None
    for point in plan.passes:
        for branch in plan.experiment_for(point).branches:
            dataset.share_pass(branch.inputs)
    with open_storage(plan.settings.storage, plan.folder, plan.name) as storage, single_threaded():
        studies = [SharedStudy(storage, plan, name) for name in parts]
        runners = [
            _TrialRunner(study, Proposer(plan.method, plan.space, plan.seed, near, plan.promising), dataset, part)
            for study, part in zip(studies, parts.values(), strict=True)
        ]
        while runners and is_wanted():
            runner = min(runners, key=lambda own: len(own.study.trials()))  # so that a time limit finds all alike
            if common_fault(runner.study) or not runner.study.run_next(launch_id, runner.propose, runner.score):
                runners.remove(runner)
                continue
            write_trials(studies)
            gc.collect()  # Lightning's trainer and module refer to each other, and hold the weights


@dataclass(frozen=True, eq=False)
class _TrialRunner:
    study: SharedStudy
    proposer: Proposer
    dataset: Dataset
    part: Part

    def propose(self, number: int) -> Params:
        defaults, history = self.study.plan.defaults, self.study.history()
        if not any(params == defaults for params, _ in history):  # the first trial may not have been recorded yet
            history = [(defaults, None), *history]
        if number and (queue := self.study.plan.queue):
            return next(point for point in queue if all(point != params for params, _ in history))
        return self.proposer.propose(number, history) if number else defaults

    def score(self, running: optuna.Trial, number: int, params: Params) -> float:
        plan, started = self.study.plan, time.perf_counter()
        race = Race(
            plan.settings.keep,
            plan.settings.contender,
            self.dataset.task.chance,
            lambda: [rival.latest for rival in self.study.trials()[:number] if rival.state != "failed"],
            lambda step, score: running.report(score, step),
            frozenset((0, *plan.settings.checkpoints) if plan.settings.racing else ()),
        )
        ending: Exception | None = None
        try:
            # One network a fold ranks the other keys as an ensemble would, in a fraction of the time.
            members = params.get("trainer.members", 1)
            score, logits = cross_validate(self.dataset, plan.experiment_for(params), *self.part, race, members)
            self.part.held_out(self.dataset, plan.folder, self.study.part).keep(number, logits)
        except optuna.TrialPruned as pruned:
            ending = pruned
        except Exception as error:  # whatever one trial does, the sweep goes on
            if _is_outside_fault(error):
                raise
            message = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
            running.set_user_attr("error", message[:500])
            running.set_user_attr("diverged", isinstance(error, Diverged))
            ending = TrialFailed()
        running.set_user_attr("seconds", round(time.perf_counter() - started, 3))
        if ending:
            raise ending
        return score


def _is_outside_fault(error: Exception) -> bool:
    """submitit, which is optional, raises its error inside whatever is running when Slurm's time limit nears."""
    is_full_disk = isinstance(error, OSError) and error.errno in FULL_DISK
    is_from_outside = type(error).__module__.startswith(("submitit.", "sqlalchemy.", "optuna.exceptions"))
    return is_full_disk or is_from_outside


def common_fault(study: SharedStudy) -> str | None:
    """The error, when no trial has worked and either none is left or the first few all crashed."""
    trials = study.finished()
    if not trials or any(trial.state != "failed" for trial in trials):
        return None
    crashed = [trial for trial in trials if not trial.latest.user_attrs.get("diverged")]
    is_hopeless = len(crashed) >= FAILURES_BEFORE_STOPPING or len(trials) >= min(study.plan.trial_count, 20)
    return trials[0].error if is_hopeless and trials[0].number == 0 else None


def write_trials(studies: Sequence[SharedStudy]) -> None:
    plan = studies[0].plan
    columns = ["number", "state", "value", "seconds", *plan.space, *plan.pinned, "error"]
    with studies[0].storage.locked("table"):
        rows = [row for study in studies for row in study.rows()]
        write_csv(plan.folder / TABLE_FILE, columns + ["study"] * (len(studies) > 1), rows)
