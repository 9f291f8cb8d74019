"""A study's record of trials: who runs which, and how each ended."""

import re
from datetime import datetime
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from emotune.errors import UserError
from emotune.inference.migrations import STUDY_VERSION, migrated_study
from emotune.search.methods import History, nearest
from emotune.search.settings import Params, Plan
from emotune.search.storage import Storage

# A trial that takes its worker down this often in one launch is the cause, not a victim.
MAX_ATTEMPTS = 2
STATES = {TrialState.COMPLETE: "complete", TrialState.PRUNED: "pruned", TrialState.FAIL: "failed"}
CHANGES = {
    "space": "The search space has changed",
    "data": "The data has changed",
    "settings": "The settings have changed",
}
# These may change between launches without changing what a trial means. The data is known by its content.
FREE_KEYS = re.compile(
    r"output_dir|overwrite|cache_dir|workers|logger\..*|search\.(trials|workers|storage)"
    r"|trainer\.(accelerator|checkpoint_seconds)|(data|test_data|also\.\w+)\.(path|root|speakers|sources|columns\..*)"
)


class SharedStudy:
    """A running trial is locked by its worker. If the lock is free, the worker died, and the trial is run again."""

    def __init__(self, storage: Storage, plan: Plan, part: str) -> None:
        self.storage, self.plan, self.part = storage, plan, part
        self.database = optuna.storages.get_storage(storage.database)
        self.name = part if plan.settings.storage is None else f"{plan.name}/{part}"
        self._open()

    def _open(self) -> None:
        self.study = optuna.create_study(
            storage=self.database, study_name=self.name, direction="maximize", load_if_exists=True
        )

    def require_same(self, identity: dict[str, dict[str, Any]]) -> None:
        """Starts the study, or checks that it is being continued as it began."""
        stored = self.study.user_attrs
        identity = identity | {"settings": _binding(identity["settings"])}
        if stored.get("format_version", STUDY_VERSION) > STUDY_VERSION:
            raise UserError(f"The study in {self.plan.folder} was made by a newer emotune. Upgrade emotune.")
        if self.trials() and not any(score_of(trial) is not None for trial in self.finished()):
            optuna.delete_study(study_name=self.name, storage=self.database)  # nothing in it is worth keeping
            self._open()
        if not self.trials():
            self.study.set_user_attr("format_version", STUDY_VERSION)
            self.study.set_user_attr("identity", identity)
            return
        for aspect, complaint in CHANGES.items():
            before, now = _binding(migrated_study(stored)["identity"][aspect]), identity[aspect]
            if changed := sorted(key for key in before.keys() | now.keys() if before.get(key) != now.get(key)):
                details = "; ".join(f"{key} was {before.get(key)} and is {now.get(key)}" for key in changed[:4])
                raise UserError(
                    f"{complaint} since the study in {self.plan.folder} began: {details}. "
                    "Undo that, or use a new output_dir."
                )

    def trials(self) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False)

    def finished(self) -> list[FrozenTrial]:
        return [trial for trial in self.trials() if trial.state.is_finished()]

    def unfinished(self) -> int:
        trials = self.trials()
        return max(self.plan.settings.trials, len(trials)) - sum(trial.state.is_finished() for trial in trials)

    def history(self) -> History:
        """A failed trial counts as the worst so far, which steers the search away from it."""
        trials = [trial for trial in self.trials() if "settings" in trial.user_attrs]
        worst = min((score for trial in trials if (score := score_of(trial)) is not None), default=0.0)
        return [
            (trial.user_attrs["settings"], worst if trial.state == TrialState.FAIL else score_of(trial))
            for trial in trials
        ]

    def winner(self) -> FrozenTrial:
        if not (complete := [trial for trial in self.trials() if trial.state == TrialState.COMPLETE]):
            raise UserError("No trial ran to its end; trials.csv says why. Raise search.trials, or mend the space.")
        return max(complete, key=lambda trial: (trial.value, -trial.number))

    def claim(self, launch_id: str) -> FrozenTrial | None:
        """An abandoned trial, else a new one, locked for this worker. None when the study needs no more."""
        with self.storage.locked("claim"):
            trials = self.trials()
            for trial in trials:
                if trial.state == TrialState.RUNNING and self.storage.try_lock(self._lock(trial.number)):
                    trial = self.database.get_trial(trial._trial_id)
                    if not trial.state.is_finished() and self._may_retry(trial, launch_id):
                        return trial
                    self.storage.unlock(self._lock(trial.number))
            if len(trials) >= self.plan.settings.trials or not self.storage.try_lock(self._lock(len(trials))):
                return None
            template = optuna.trial.create_trial(state=TrialState.RUNNING, system_attrs={"attempts": [launch_id, 1]})
            template.datetime_start = datetime.now()
            return self.database.get_trial(self.database.create_new_trial(self.study._study_id, template))

    def _may_retry(self, trial: FrozenTrial, launch_id: str) -> bool:
        last_launch_id, attempts = trial.system_attrs["attempts"]
        attempts = attempts if last_launch_id == launch_id else 0
        if attempts < MAX_ATTEMPTS:
            self.database.set_trial_system_attr(trial._trial_id, "attempts", [launch_id, attempts + 1])
            return True
        self._close(trial, TrialState.FAIL, None, {"error": "its worker process died", "seconds": 0.0})
        return False

    def is_busy(self) -> bool:
        with self.storage.locked("claim"):
            return any(
                t.state == TrialState.RUNNING and self.storage.is_locked(self._lock(t.number)) for t in self.trials()
            )

    def assign(self, trial: FrozenTrial, params: Params) -> None:
        """The exact values go first and in one piece. Optuna's own parameters must lie inside the space."""
        if "settings" not in trial.user_attrs:
            self.database.set_trial_user_attr(trial._trial_id, "settings", params)
        for key, kind in self.plan.space.items():
            if key not in trial.params:
                self.database.set_trial_param(
                    trial._trial_id, key, kind.to_internal_repr(nearest(kind, params[key])), kind
                )

    def report(self, trial: FrozenTrial, step: int, score: float) -> None:
        self.database.set_trial_intermediate_value(trial._trial_id, step, score)

    def finish(self, trial: FrozenTrial, state: TrialState, score: float | None, notes: dict[str, Any]) -> None:
        self._close(trial, state, score, notes)
        self.storage.unlock(self._lock(trial.number))

    def _close(self, trial: FrozenTrial, state: TrialState, score: float | None, notes: dict[str, Any]) -> None:
        for key, value in notes.items():
            self.database.set_trial_user_attr(trial._trial_id, key, value)
        self.database.set_trial_state_values(trial._trial_id, state, None if score is None else [score])

    def _lock(self, number: int) -> str:
        return f"{self.part}-{number}"

    def rows(self) -> list[dict[str, Any]]:
        return [
            {
                "number": trial.number,
                "state": STATES[trial.state],
                "value": score_of(trial),
                "seconds": trial.user_attrs["seconds"],
            }
            | trial.user_attrs.get("settings", {})
            | self.plan.pinned
            | {"error": trial.user_attrs.get("error"), "study": self.part}
            for trial in self.finished()
        ]


def _binding(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if not FREE_KEYS.fullmatch(key)}


def score_of(trial: FrozenTrial) -> float | None:
    return trial.values[0] if trial.values else None
