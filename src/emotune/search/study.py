"""One Optuna study that many workers share."""

import re
from collections.abc import Callable
from contextlib import ExitStack, suppress
from math import log2
from statistics import median
from typing import Any, Literal, NamedTuple

import optuna
from optuna.storages import RetryHeartbeatStaleTrialCallback, fail_stale_trials
from optuna.trial import FrozenTrial, TrialState

from emotune.errors import UserError
from emotune.inference.migrations import STUDY_VERSION, migrated_study
from emotune.search.distributions import Params, nearest, suggest
from emotune.search.methods import History
from emotune.search.settings import Plan
from emotune.search.storage import Storage

# A trial that takes its worker down this often in one launch is the cause, not a victim.
MAX_ATTEMPTS = 2
# To the surrogate, a trial that takes twice the usual time scores this much less.
COST_OF_DOUBLING = 0.005
CHANGES = {
    "space": "The search space has changed",
    "settings": "The settings have changed",
    "data": "The data has changed",
}
# These may change between launches without changing what a trial means. The data is known by its content.
FREE_KEYS = re.compile(
    r"output_dir|overwrite|cache_dir|workers|robustness_clips|report_figures|logger\..*"
    r"|search\.(trials|minutes|workers|storage|promising)"
    r"|trainer\.(accelerator|checkpoint_seconds)|(data|test_data|also\.\w+)\.(path|root|speakers|sources|columns\..*)"
)

# The settings whose defaults have changed since study format 1.
NEWER_DEFAULTS = re.compile(
    r"augment|audio\.(detector|normalize|mask_db)|model\.(\w+\.)?input_dropout|search\.(contender|start|selection)"
    r"|features\.(\w+\.)?(padding|weights\.precision)|split\.\w+|trainer\.max_epochs"
)

State = Literal["complete", "pruned", "failed", "running", "waiting"]
STATES: dict[TrialState, State] = {
    TrialState.COMPLETE: "complete",
    TrialState.PRUNED: "pruned",
    TrialState.FAIL: "failed",
    TrialState.RUNNING: "running",
    TrialState.WAITING: "waiting",
}


class Trial(NamedTuple):
    """A point of the search. Optuna numbers each retry anew; here it keeps its first attempt's place."""

    number: int
    latest: FrozenTrial

    @property
    def state(self) -> State:
        notes = self.latest.user_attrs
        was_cut_short = self.latest.state == TrialState.FAIL and "seconds" not in notes
        return "waiting" if was_cut_short and notes.get("attempts", 0) < MAX_ATTEMPTS else STATES[self.latest.state]

    @property
    def is_finished(self) -> bool:
        return self.state not in ("running", "waiting")

    @property
    def settings(self) -> Params:
        """The exact values. Optuna's own parameters must lie inside the space, which the default may not."""
        return dict(self.latest.user_attrs.get("settings", {}))

    @property
    def score(self) -> float | None:
        return self.latest.values[0] if self.latest.values else None

    @property
    def seconds(self) -> float:
        return float(self.latest.user_attrs.get("seconds", 0))

    @property
    def error(self) -> str | None:
        return self.latest.user_attrs.get("error", "its worker process died") if self.state == "failed" else None


class SharedStudy:
    """A running trial sends heartbeats. When they stop, its worker has died, and another runs the trial again."""

    def __init__(self, storage: Storage, plan: Plan, part: str) -> None:
        self.storage, self.plan, self.part = storage, plan, part
        self.name = part if plan.settings.storage is None else f"{plan.name}/{part}"
        self._open()

    def _open(self) -> None:
        self.study = optuna.create_study(
            storage=self.storage.database,
            sampler=optuna.samplers.RandomSampler(0),
            study_name=self.name,
            direction="maximize",
            load_if_exists=True,
        )

    def begin(self, identity: dict[str, dict[str, Any]]) -> None:
        """Starts the study, or checks that it is being continued as it began."""
        stored, identity = self.study.user_attrs, identity | {"settings": _binding(identity["settings"])}
        if stored.get("format_version", STUDY_VERSION) > STUDY_VERSION:
            raise UserError(f"The study in {self.plan.folder} was made by a newer emotune. Upgrade emotune.")
        first_version = stored.get("first_version", stored.get("format_version"))
        if self.trials() and all(trial.score is None for trial in self.trials()):  # nothing in it is worth keeping
            optuna.delete_study(study_name=self.name, storage=self.storage.database)
            self._open()
        for aspect, complaint in CHANGES.items() if self.trials() else ():
            before, now = _binding(migrated_study(stored)["identity"][aspect]), identity[aspect]
            if changed := sorted(key for key in before.keys() | now.keys() if before.get(key) != now.get(key)):
                details = "; ".join(f"{key} was {before.get(key)} and is {now.get(key)}" for key in changed[:4])
                message = (
                    f"{complaint} since the study in {self.plan.folder} began: {details}. "
                    "Undo that, or use a new output_dir."
                )
                if first_version == 1 and all(map(NEWER_DEFAULTS.fullmatch, changed)):
                    raise EarlierDefaults(message, {key: before.get(key) for key in changed})
                raise UserError(message)
        self.study.set_user_attr("identity", identity)
        self.study.set_user_attr("first_version", first_version if self.trials() else STUDY_VERSION)
        self.study.set_user_attr("format_version", STUDY_VERSION)
        for trial in self.study.get_trials(deepcopy=False, states=[TrialState.RUNNING]):  # those of the last launch
            self.study.tell(trial.number, state=TrialState.FAIL, skip_if_finished=True)

    def trials(self) -> list[Trial]:
        latest = {}
        for attempt in self.study.get_trials(deepcopy=False):
            first = RetryHeartbeatStaleTrialCallback.retried_trial_number(attempt)
            latest[attempt.number if first is None else first] = attempt
        return [Trial(*pair) for pair in enumerate(latest.values())]

    def finished(self) -> list[Trial]:
        return [trial for trial in self.trials() if trial.is_finished]

    def unclaimed(self) -> int:
        """The trials that a free worker could take now."""
        fail_stale_trials(self.study)
        trials = self.trials()
        return max(self.plan.trial_count - len(trials), 0) + sum(trial.state == "waiting" for trial in trials)

    def history(self) -> History:
        """A failed trial counts as the worst so far and a slow one as a little worse, which steers the search away."""
        trials = [trial for trial in self.trials() if trial.settings]
        worst = min((trial.score for trial in trials if trial.score is not None), default=0.0)
        usual = median([trial.seconds for trial in trials if trial.state == "complete"] or [0])

        def worth(trial: Trial) -> float | None:
            if trial.score is not None and self.plan.weighs_cost and trial.seconds > usual > 0:
                return trial.score - COST_OF_DOUBLING * log2(trial.seconds / usual)
            return worst if trial.state == "failed" else trial.score

        return [(trial.settings, worth(trial)) for trial in trials]

    def run_next(
        self, launch_id: str, propose: Callable[[int], Params], objective: Callable[[optuna.Trial, int, Params], float]
    ) -> bool:
        """Runs a waiting trial, else a new one. False when the study needs no more."""

        def attempt(running: optuna.Trial) -> float:
            trial, notes = next(t for t in self.trials() if t.latest.number == running.number), running.user_attrs
            running.set_user_attr("attempts", 1 + (notes["attempts"] if notes.get("launch") == launch_id else 0))
            running.set_user_attr("launch", launch_id)
            claim.close()
            try:
                return objective(running, trial.number, self._assigned(running, trial, propose))
            except BaseException:
                if "seconds" not in running.user_attrs:  # a time limit or a full disk is not the trial's fault
                    running.set_user_attr("attempts", 0)
                raise

        with ExitStack() as claim:
            claim.enter_context(self.storage.locked("claim"))
            if not self.unclaimed():
                return False
            for trial in self.trials():
                if trial.state == "waiting" and trial.latest.state == TrialState.FAIL:
                    RetryHeartbeatStaleTrialCallback()(self.study, trial.latest)
            # After a laptop's sleep, a live trial may have been given to another worker.
            with suppress(optuna.exceptions.UpdateFinishedTrialError):
                self.study.optimize(attempt, n_trials=1, catch=[TrialFailed])
        return True

    def _assigned(self, running: optuna.Trial, trial: Trial, propose: Callable[[int], Params]) -> Params:
        params = trial.settings
        while not params:
            params = propose(trial.number)
            with self.storage.locked("claim"):  # another worker may have had the same idea meanwhile
                if any(params == other.settings for other in self.trials()):
                    params = {}
                else:
                    running.set_user_attr("settings", params)
        inside = {key: nearest(kind, params[key]) for key, kind in self.plan.space.items()}
        self.study.sampler = optuna.samplers.PartialFixedSampler(inside, optuna.samplers.RandomSampler(0))
        for key, kind in self.plan.space.items():
            suggest(running, key, kind)
        return params

    def rows(self) -> list[dict[str, Any]]:
        return [
            {"number": trial.number, "state": trial.state, "value": trial.score, "seconds": trial.seconds}
            | trial.settings
            | self.plan.pinned
            | {"error": trial.error, "study": self.part}
            for trial in self.finished()
        ]


class EarlierDefaults(UserError):
    """A study differs from its command only in defaults that an upgrade has changed."""

    def __init__(self, message: str, settings: dict[str, Any]) -> None:
        super().__init__(message)
        self.settings = settings


class TrialFailed(Exception):
    """Ends a trial, and not its worker."""


def _binding(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if not FREE_KEYS.fullmatch(key)}
