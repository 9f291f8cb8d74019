"""Running a search to its end: keeping workers going, showing progress, and testing the winner."""

import time
import uuid
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from optuna.trial import FrozenTrial, TrialState

from emotune.cache import Cache
from emotune.errors import UserError
from emotune.evaluation.dataset import Dataset
from emotune.evaluation.outcome import Outcome
from emotune.evaluation.protocol import evaluate, final_classifier
from emotune.parallel import become_worker, core_count, process_context
from emotune.search.ledger import MAX_ATTEMPTS, Ledger
from emotune.search.settings import Plan
from emotune.search.storage import Storage
from emotune.search.worker import COORDINATOR_LOCK, TABLE_FILE, common_fault, searched_parts, work, write_trials
from emotune.terminal import progress, say

POLL_SECONDS = 0.4


class Workers(Protocol):
    count: int

    def replenish(self, sitting: str, is_busy: Callable[[], bool]) -> int:
        """Starts workers where some are needed, and returns how many."""

    def stop(self) -> None: ...


class LocalWorkers:
    def __init__(self, plan: Plan, dataset: Dataset) -> None:
        self.plan, self.dataset = plan, dataset
        self.count = plan.settings.workers or dataset.workspace.workers or core_count()
        self.processes: list[Any] = []

    def replenish(self, sitting: str, is_busy: Callable[[], bool]) -> int:
        alive = [process for process in self.processes if process.is_alive()]
        # One that ended by itself found nothing left to take; one that died left a trial behind.
        needed = sum(bool(process.exitcode) for process in self.processes) if alive else self.count
        self.processes = alive
        for _ in range(needed):
            process = process_context().Process(
                target=_work_locally, args=(self.plan, self.dataset, sitting), daemon=True
            )
            process.start()
            self.processes.append(process)
        return needed

    def stop(self) -> None:
        for process in self.processes:
            process.kill()
            process.join()


def _work_locally(plan: Plan, dataset: Dataset, sitting: str) -> None:
    become_worker()
    work(plan, dataset, sitting)


def search(
    plan: Plan,
    dataset: Dataset,
    identity: dict[str, Any],
    workers: Workers,
    on_trial: Callable[[str, FrozenTrial], None],
    overwrite: bool,
) -> list[Ledger]:
    storage = Storage(plan.settings.storage, plan.folder, plan.name)
    ledgers = [Ledger(storage, plan, part) for part in searched_parts(plan, dataset)]
    if (plan.folder / TABLE_FILE).exists() and not overwrite and not any(ledger.trials() for ledger in ledgers):
        raise UserError(
            f"{plan.folder} holds trials that its study lacks. Give the search.storage that the sweep began with, "
            "or start again with overwrite=true."
        )
    for ledger in ledgers:
        ledger.require_same(identity)
    with storage.locked(COORDINATOR_LOCK):
        try:
            _supervise(ledgers, workers, on_trial)
        finally:
            workers.stop()
    write_trials(ledgers)
    return ledgers


def _supervise(ledgers: Sequence[Ledger], workers: Workers, on_trial: Callable[[str, FrozenTrial], None]) -> None:
    seen = {(ledger.part, trial.number) for ledger in ledgers for trial in ledger.finished()}
    total, sitting, fruitless_starts = len(seen) + sum(ledger.unfinished() for ledger in ledgers), uuid.uuid4().hex, 0
    if seen:
        say(f"Continuing after {len(seen)} of {total} trials.")
    with progress("Searching", total, len(seen)) as advance:
        while len(seen) < total:
            fruitless_starts += workers.replenish(sitting, lambda: any(ledger.is_busy() for ledger in ledgers))
            if fruitless_starts > (MAX_ATTEMPTS + 2) * workers.count:
                raise UserError("The workers keep dying before they finish a trial. Check their memory and their logs.")
            time.sleep(POLL_SECONDS)
            for ledger in ledgers:
                trials = ledger.finished()
                best = max((trial.values[0] for trial in trials if trial.state == TrialState.COMPLETE), default=0)
                for trial in trials:
                    if (ledger.part, trial.number) not in seen:
                        seen.add((ledger.part, trial.number))
                        fruitless_starts = 0
                        advance(1, f"{len(seen)}/{total} trials, best UAR {best:.3f}")
                        on_trial(ledger.part, trial)
                if fault := common_fault(ledger):
                    raise UserError(f"Every trial so far has failed, so the sweep stopped. The first: {fault}")


def assess_winners(plan: Plan, dataset: Dataset, ledgers: Sequence[Ledger], checkpoints: Cache) -> Outcome:
    """Each test fold meets only the winner of the search that never saw it."""
    *by_fold, recipe = [plan.recipe_for(ledger.winner().user_attrs["settings"]) for ledger in ledgers]
    results = evaluate(dataset, recipe, dataset.folds, checkpoints)
    classifier = final_classifier(dataset, recipe, results, checkpoints)
    for index, own in enumerate(by_fold):
        if own != recipe:
            (results[index],) = evaluate(dataset, own, [dataset.folds[index]], checkpoints)
    return Outcome(dataset, recipe, results, classifier)
