"""Running a search to its end: keeping workers going, showing progress, and testing the winner."""

import time
import uuid
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from optuna.trial import FrozenTrial, TrialState

from emotune.dataset.dataset import Dataset
from emotune.errors import UserError
from emotune.evaluation.protocol import evaluate, final_classifier
from emotune.evaluation.results import Results
from emotune.parallel import become_worker, core_count, process_context
from emotune.search.settings import Plan
from emotune.search.storage import Storage
from emotune.search.study import MAX_ATTEMPTS, SharedStudy
from emotune.search.worker import COORDINATOR_LOCK, TABLE_FILE, common_fault, searched_parts, work, write_trials
from emotune.terminal import progress, say
from emotune.training.setup import Runtime

POLL_SECONDS = 0.4


class Workers(Protocol):
    count: int

    def replenish(self, launch_id: str, is_busy: Callable[[], bool]) -> int:
        """Starts workers where some are needed, and returns how many."""

    def stop(self) -> None: ...


class LocalWorkers:
    def __init__(self, plan: Plan, dataset: Dataset) -> None:
        self.plan, self.dataset = plan, dataset
        self.count = plan.settings.workers or dataset.workspace.workers or core_count()
        self.processes: list[Any] = []

    def replenish(self, launch_id: str, is_busy: Callable[[], bool]) -> int:
        alive = [process for process in self.processes if process.is_alive()]
        # One that ended by itself found nothing left to take; one that died left a trial behind.
        needed = sum(bool(process.exitcode) for process in self.processes) if alive else self.count
        self.processes = alive
        for _ in range(needed):
            process = process_context().Process(
                target=_work_locally, args=(self.plan, self.dataset, launch_id), daemon=True
            )
            process.start()
            self.processes.append(process)
        return needed

    def stop(self) -> None:
        for process in self.processes:
            process.kill()
            process.join()


def _work_locally(plan: Plan, dataset: Dataset, launch_id: str) -> None:
    become_worker()
    work(plan, dataset, launch_id)


def search(
    plan: Plan,
    dataset: Dataset,
    identity: dict[str, Any],
    workers: Workers,
    on_trial: Callable[[str, FrozenTrial], None],
) -> list[SharedStudy]:
    storage = Storage(plan.settings.storage, plan.folder, plan.name)
    studies = [SharedStudy(storage, plan, part) for part in searched_parts(plan, dataset)]
    if (plan.folder / TABLE_FILE).exists() and not any(study.trials() for study in studies):
        raise UserError(
            f"{plan.folder} holds trials that its study lacks. Give the search.storage that the sweep began with, "
            "or start again with overwrite=true."
        )
    for study in studies:
        study.require_same(identity)
    with storage.locked(COORDINATOR_LOCK):
        try:
            _supervise(studies, workers, on_trial)
        finally:
            workers.stop()
    write_trials(studies)
    return studies


def _supervise(studies: Sequence[SharedStudy], workers: Workers, on_trial: Callable[[str, FrozenTrial], None]) -> None:
    seen = {(study.part, trial.number) for study in studies for trial in study.finished()}
    total, launch_id, fruitless_starts = len(seen) + sum(study.unfinished() for study in studies), uuid.uuid4().hex, 0
    if seen:
        say(f"Continuing after {len(seen)} of {total} trials.")
    with progress("Searching", total, len(seen)) as advance:
        while len(seen) < total:
            fruitless_starts += workers.replenish(launch_id, lambda: any(study.is_busy() for study in studies))
            if fruitless_starts > (MAX_ATTEMPTS + 2) * workers.count:
                raise UserError("The workers keep dying before they finish a trial. Check their memory and their logs.")
            time.sleep(POLL_SECONDS)
            for study in studies:
                trials = study.finished()
                best = max((trial.values[0] for trial in trials if trial.state == TrialState.COMPLETE), default=0)
                for trial in trials:
                    if (study.part, trial.number) not in seen:
                        seen.add((study.part, trial.number))
                        fruitless_starts = 0
                        advance(1, f"{len(seen)}/{total} trials, best UAR {best:.3f}")
                        on_trial(study.part, trial)
                if fault := common_fault(study):
                    raise UserError(f"Every trial so far has failed, so the sweep stopped. The first: {fault}")


def assess_winners(plan: Plan, dataset: Dataset, studies: Sequence[SharedStudy], runtime: Runtime) -> Results:
    """Each test fold meets only the winner of the search that never saw it."""
    *by_fold, experiment = [plan.experiment_for(study.winner().user_attrs["settings"]) for study in studies]
    results = evaluate(dataset, experiment, dataset.folds, runtime)
    classifier = final_classifier(dataset, experiment, results, runtime)
    for index, own in enumerate(by_fold):
        if own != experiment:
            (results[index],) = evaluate(dataset, own, [dataset.folds[index]], runtime)
    return Results(dataset, experiment, results, classifier)
