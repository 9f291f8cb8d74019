"""A worker takes trials one after another, never waiting for another worker's."""

import gc
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from optuna import TrialPruned
from optuna.trial import FrozenTrial, TrialState

from emotune.dataset.dataset import Dataset
from emotune.dataset.splits import Fold
from emotune.errors import UserError
from emotune.files import write_csv
from emotune.parallel import single_threaded
from emotune.search.methods import Proposer
from emotune.search.objective import cross_validate
from emotune.search.racing import Race
from emotune.search.settings import Plan
from emotune.search.storage import Storage
from emotune.search.study import SharedStudy
from emotune.training.setup import Diverged

FINAL = "search"
TABLE_FILE = "trials.csv"
COORDINATOR_LOCK = "coordinator"
FAILURES_BEFORE_STOPPING = 3


def searched_parts(plan: Plan, dataset: Dataset) -> dict[str, tuple[list[Fold], np.ndarray]]:
    """Each study's folds, and its test items. When there are several test folds, one more chooses the saved model."""
    outer = {FINAL: dataset.folds[0]}
    if len(dataset.folds) > 1:
        everything = Fold(np.arange(len(dataset.items)), np.zeros(0, np.int64))
        outer = {f"fold{index}": fold for index, fold in enumerate(dataset.folds)} | {FINAL: everything}
    divide = partial(dataset.splitter.validation_folds, count=plan.settings.folds, official=False)
    return {name: (divide(fold), fold.held_out) for name, fold in outer.items()}


def work(plan: Plan, dataset: Dataset, launch_id: str) -> None:
    storage = Storage(plan.settings.storage, plan.folder, plan.name)
    parts = searched_parts(plan, dataset)
    studies = [SharedStudy(storage, plan, part) for part in parts]
    gc.freeze()  # the collections between trials then pass over everything that was imported
    with single_threaded():
        for study, (folds, test_items) in zip(studies, parts.values(), strict=True):
            proposer = Proposer(plan.method, plan.space, plan.seed)
            while _is_wanted(storage) and not common_fault(study) and (trial := study.claim(launch_id)):
                _run_trial(trial, study, proposer, dataset, folds, test_items)
                write_trials(studies)
                gc.collect()  # Lightning's trainer and module refer to each other, and hold the weights


def _is_wanted(storage: Storage) -> bool:
    with storage.locked("claim"):  # so that no other worker's test is taken for the coordinator
        return storage.is_locked(COORDINATOR_LOCK)


def _run_trial(
    trial: FrozenTrial,
    study: SharedStudy,
    proposer: Proposer,
    dataset: Dataset,
    folds: Sequence[Fold],
    test_items: np.ndarray,
) -> None:
    plan, number = study.plan, trial.number
    params = trial.user_attrs.get("settings") or (
        proposer.propose(number, study.history()) if number else plan.defaults
    )
    study.assign(trial, params)
    race = Race(
        plan.settings.keep,
        plan.settings.contender,
        dataset.task.chance,
        lambda: [rival for rival in study.trials()[:number] if rival.state != TrialState.FAIL],
        partial(study.report, trial),
        frozenset((0, *plan.settings.checkpoints) if plan.settings.racing else ()),
    )
    started, notes = time.perf_counter(), dict[str, Any]()
    try:
        state, score = (
            TrialState.COMPLETE,
            cross_validate(dataset, plan.experiment_for(params), folds, test_items, race),
        )
    except TrialPruned:
        state, score = TrialState.PRUNED, race.score  # type: ignore[assignment]
    except Exception as error:  # whatever one trial does, the sweep goes on
        state, score = TrialState.FAIL, None
        message = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
        notes = {"error": message[:500], "diverged": isinstance(error, Diverged)}
    study.finish(trial, state, score, notes | {"seconds": round(time.perf_counter() - started, 3)})


def common_fault(study: SharedStudy) -> str | None:
    """The error, when no trial has worked and either none is left or the first few all crashed."""
    trials = study.finished()
    if not trials or any(trial.state != TrialState.FAIL for trial in trials):
        return None
    crashed = [trial for trial in trials if not trial.user_attrs.get("diverged")]
    is_hopeless = len(crashed) >= FAILURES_BEFORE_STOPPING or len(trials) >= min(study.plan.settings.trials, 20)
    return trials[0].user_attrs["error"] if is_hopeless and study.trials()[0].state != TrialState.RUNNING else None


def write_trials(studies: Sequence[SharedStudy]) -> None:
    plan = studies[0].plan
    columns = [
        "number",
        "state",
        "value",
        "seconds",
        *plan.space,
        *plan.pinned,
        "error",
        *["study"] * (len(studies) > 1),
    ]
    with studies[0].storage.locked("table"):
        write_csv(plan.folder / TABLE_FILE, columns, [row for study in studies for row in study.rows()])
