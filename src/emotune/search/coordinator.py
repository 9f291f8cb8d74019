"""Running a search to its end: keeping workers going, and showing progress."""

import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from emotune.dataset.dataset import Dataset
from emotune.errors import UserError
from emotune.search.held_out import HeldOut
from emotune.search.settings import Plan
from emotune.search.storage import open_storage
from emotune.search.study import MAX_ATTEMPTS, SharedStudy, Trial
from emotune.search.worker import COORDINATOR_LOCK, TABLE_FILE, Part, common_fault, searched_parts, write_trials
from emotune.terminal import progress, say

POLL_SECONDS = 0.4


class Workers(Protocol):
    count: int

    def alive(self) -> int:
        """Those that are working, starting or queued."""

    def start(self, launch_id: str) -> None: ...

    def stop(self) -> None: ...


@dataclass(frozen=True)
class FinishedStudy:
    trials: list[Trial]
    rows: list[dict[str, Any]]
    """As in `trials.csv`."""
    held_out: HeldOut
    part: Part


def search(
    plan: Plan,
    dataset: Dataset,
    identity: dict[str, Any],
    workers: Workers,
    on_trial: Callable[[str, Trial], None],
    is_out_of_time: Callable[[Sequence[Trial]], bool],
) -> list[FinishedStudy]:
    """A study for each test fold, if there are several, and then the one that chooses the saved model.

    Unless the search is nested they are all one study, and each fold sees only the predictions for its training items.
    `is_out_of_time` is asked, with the last study's trials, once every study has a complete one.
    """
    parts = searched_parts(plan, dataset)
    with open_storage(plan.settings.storage, plan.folder, plan.name) as storage:
        studies = [SharedStudy(storage, plan, part) for part in parts]
        if (plan.folder / TABLE_FILE).exists() and not any(study.trials() for study in studies):
            raise UserError(
                f"{plan.folder} holds trials that its study lacks. Give the search.storage that the sweep began with, "
                "or start again with overwrite=true."
            )
        for study in reversed(studies):  # the last is the one that every kind of split has
            study.begin(identity)
        try:
            with storage.locked(COORDINATOR_LOCK):
                _supervise(studies, workers, on_trial, is_out_of_time, dataset.task.metric)
        finally:
            workers.stop()
        write_trials(studies)
        finished = [
            FinishedStudy(study.finished(), study.rows(), part.held_out(dataset, plan.folder, name), part)
            for study, (name, part) in zip(studies, parts.items(), strict=True)
        ]
    if len(finished) == 1 < len(dataset.folds):
        (shared,) = finished
        return [*(replace(shared, held_out=shared.held_out.among(fold.train)) for fold in dataset.folds), shared]
    return finished


def _supervise(
    studies: Sequence[SharedStudy],
    workers: Workers,
    on_trial: Callable[[str, Trial], None],
    is_out_of_time: Callable[[Sequence[Trial]], bool],
    metric: str,
) -> None:
    seen = {(study.part, trial.number) for study in studies for trial in study.finished()}
    total = sum(max(study.plan.trial_count, len(study.trials())) for study in studies)
    launch_id, fruitless_starts = uuid.uuid4().hex, 0
    answered = {study.part for study in studies if any(trial.state == "complete" for trial in study.trials())}
    if seen and not studies[0].plan.queue:
        say(f"Continuing after {len(seen)} of {total} trials.")
    with progress("Searching", total, len(seen)) as advance:
        while len(seen) < total:
            if len(answered) == len(studies) and is_out_of_time(studies[-1].finished()):
                break
            for _ in range(min(workers.count - workers.alive(), sum(study.unclaimed() for study in studies))):
                if (fruitless_starts := fruitless_starts + 1) > (MAX_ATTEMPTS + 2) * workers.count:
                    raise UserError(
                        "The workers keep ending before they finish a trial. Check their memory, time limit and logs."
                    )
                workers.start(launch_id)
            time.sleep(POLL_SECONDS)
            for study in studies:
                trials = study.finished()
                best = max((trial.score or 0 for trial in trials if trial.state == "complete"), default=0)
                answered.update(study.part for trial in trials if trial.state == "complete")
                for trial in trials:
                    if (study.part, trial.number) not in seen:
                        seen.add((study.part, trial.number))
                        fruitless_starts = 0
                        advance(1, f"{len(seen)}/{total} trials, best {metric.upper()} {best:.3f}")
                        on_trial(study.part, trial)
                if fault := common_fault(study):
                    raise UserError(f"Every trial so far has failed, so the sweep stopped. The first: {fault}")
