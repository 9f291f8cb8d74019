"""A sweep, from its overrides to its files."""

import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from omegaconf import DictConfig

from emotune.api.cluster import Launch, LaunchedWorkers, launcher_of, plan_from
from emotune.api.composition import Composer
from emotune.api.config import Config, as_yaml, experiment_from, run_settings
from emotune.api.defaults import suited_to_data
from emotune.api.invocation import Invocation
from emotune.api.overrides import literal
from emotune.api.run import Run
from emotune.api.space import Space, combined, fixed_overrides, read_space, repeatable
from emotune.api.training import OpenRun, open_run
from emotune.evaluation.results import Results
from emotune.report.run_folder import STUDY_FILES, SWEEP_RESULTS, begin_sweep, sweep_name
from emotune.report.search_section import SearchRecord
from emotune.report.tracking import Record
from emotune.search.assessment import assess_winners, gain_over
from emotune.search.budget import Budget, testing_seconds
from emotune.search.coordinator import FinishedStudy, Workers, search
from emotune.search.importance import parameter_importance
from emotune.search.local_workers import LocalWorkers
from emotune.search.selection import AVERAGED, best_supported, complete, highest, near_best
from emotune.search.settings import SearchSettings
from emotune.search.study import EarlierDefaults, Trial
from emotune.settings import build, flattened
from emotune.terminal import say
from emotune.training.setup import Runtime

SEARCH_KEYS = ("search", "hparams_search", "portfolio")
# The paper starts at random, keeps the highest score, and fits the winner as it was scored.
PAPER_PROTOCOL = ("search.selection=highest", "search.start=random")


@dataclass
class OpenSweep:
    run: OpenRun
    name: str
    launch: Launch | None
    budget: Budget
    seconds: float = 0
    workers: int = 1

    def search(self, config: Config, space: Space, reserve: Callable[[Sequence[Trial]], float]) -> list[FinishedStudy]:
        """Ends early when only the seconds are left that `reserve` asks for, given the trials so far."""
        started, dataset = time.perf_counter(), self.run.dataset
        plan = plan_from(config, space, self.run.folder, self.name)
        workers: Workers = (
            LaunchedWorkers(self.launch, config, space, plan) if self.launch else LocalWorkers(plan, dataset)
        )
        identity = {
            "space": {key: str(getattr(kind, "choices", kind)) for key, kind in space.searched.items()},
            "data": {"the number of items": len(dataset.items), "the content's hash": dataset.fingerprint[:12]},
            "settings": flattened(config),
        }
        self.workers = workers.count
        try:
            return search(plan, dataset, identity, workers, self._track, lambda done: self.budget.left < reserve(done))
        finally:
            self.seconds += time.perf_counter() - started

    def testing_seconds(self, trial_seconds: float) -> float:
        return testing_seconds(trial_seconds, len(self.run.dataset.folds), self.workers)

    def record(
        self, rows: list[dict[str, Any]], keys: list[str], used: Sequence[Trial], importance: dict[str, float]
    ) -> SearchRecord:
        numbers, metric = [trial.number for trial in used], self.run.dataset.task.metric
        return SearchRecord(self.name, metric, rows, keys, numbers, importance, self.workers, self.seconds)

    def finish(self, default: Config | None, winners: Sequence[Config], repeatable: str, record: SearchRecord) -> Run:
        """`winners` has a config for each study. `default` is None if it could not be trained."""
        experiments = [experiment_from(winner) for winner in winners]

        def fit(runtime: Runtime) -> Results:
            runtime = replace(runtime, fits={})
            results = assess_winners(self.run.dataset, experiments, runtime)
            if default:
                record.extra.update(
                    gain_over(experiment_from(default), experiments, results, replace(runtime, loggers=None))
                )
            return results

        best = {key: value for key, value in winners[-1].items() if key not in SEARCH_KEYS}
        return self.run.finish(best, fit, {"config.yaml": repeatable, "best.yaml": as_yaml(best)}, record)

    def _track(self, part: str, trial: Trial) -> None:
        summary = {
            "state": trial.state,
            f"validation.{self.run.dataset.task.metric}": trial.score,
            "seconds": trial.seconds,
        }
        curve = [
            {"epoch": n, "validation_score": score} for n, score in sorted(trial.latest.intermediate_values.items())
        ]
        self.run.session.send(Record(f"{part}-{trial.number}", trial.settings, summary, curve, self.name))


@contextmanager
def open_sweep(
    config: Config, controller: DictConfig, compose: Composer, fixed: list[str], invocation: Invocation
) -> Iterator[OpenSweep]:
    settings = run_settings(config, SEARCH_KEYS)
    folder = settings.output_folder().absolute()
    continued = None if settings.overwrite else sweep_name(folder)
    name = continued or f"{folder.name}-{uuid.uuid4().hex[:6]}"
    search_settings = build(SearchSettings, config["search"], "search")
    launch = launcher_of(controller, compose, fixed, folder, search_settings)
    files, may_replace = (*SWEEP_RESULTS, *STUDY_FILES), settings.overwrite or bool(continued)
    with open_run(config, settings, folder, files, invocation, may_replace) as run:
        _ = run.dataset.folds  # a split that is refused must not cost an earlier study
        if not continued:
            begin_sweep(folder, name)
        drop = ", and without overwrite=true" * settings.overwrite
        say(f"To continue this sweep later, run the same command with output_dir={folder}{drop}")
        yield OpenSweep(run, name, launch, Budget.of(search_settings.minutes, invocation.started))


def run_sweep(compose: Composer, overrides: Sequence[str], invocation: Invocation) -> Run:
    try:
        return _sweep(compose, overrides, invocation)
    except EarlierDefaults as earlier:
        given = {override.lstrip("+").partition("=")[0] for override in overrides}
        if given & earlier.settings.keys() or ("split" in given and "split.kind" in earlier.settings):
            raise
        kept = [f"++{key}={literal(value)}" for key, value in earlier.settings.items()]
        say(f"The study began under earlier defaults, which it keeps: {', '.join(earlier.settings)}.")
    return _sweep(replace(compose, hydra_overrides=[*compose.hydra_overrides, *kept]), overrides, invocation)


def _sweep(compose: Composer, overrides: Sequence[str], invocation: Invocation) -> Run:
    fixed = fixed_overrides(overrides)
    controller = compose(fixed)
    config, fixed = suited_to_data(controller, fixed, compose)
    if config["search"]["racing"] is False:  # the paper's protocol has no early stopping of any kind
        fixed = ["trainer.patience=null", *fixed]
    if str(controller.hydra.runtime.choices.get("experiment")).startswith("paper"):
        fixed = [*PAPER_PROTOCOL, *fixed]
    space = read_space(overrides, fixed, compose)
    config = space.configurator.config(space.defaults)
    selection, branches = config["search"]["selection"], experiment_from(config).branches
    with open_sweep(config, controller, compose, fixed, invocation) as sweep:
        dataset = sweep.run.dataset
        for branch in branches:
            dataset.examples(branch.inputs)  # once, before the workers fork

        # Averaging costs little only for small networks, and gains nothing for solved models.
        is_averaged = selection == "average" and all(branch.model.stackable for branch in branches)

        def reserve(trials: Sequence[Trial]) -> float:
            leaders = sorted(complete(trials), key=lambda trial: trial.score or 0)[-AVERAGED if is_averaged else -1 :]
            return sweep.testing_seconds(
                sum(trial.seconds for trial in {t.number: t for t in (trials[0], *leaders)}.values())
            )

        def chosen_in(study: FinishedStudy) -> list[Trial]:
            if not is_averaged:
                rule = highest if selection == "highest" else best_supported
                return [rule(study.trials, study.held_out, dataset.task)]
            return _alike(near_best(study.trials, study.held_out, dataset.task), space)

        studies = sweep.search(config, space, reserve)
        chosen = [chosen_in(study) for study in studies]
        # Holding data back makes a trial cheaper, and never a model better.
        whole = {} if selection == "highest" or "data.train_size" not in space.searched else {"data.train_size": 1.0}
        winners = [combined([space.configurator.config(trial.settings | whole) for trial in own]) for own in chosen]
        final = studies[-1]
        record = sweep.record(final.rows, list(space.searched), chosen[-1], parameter_importance(final.trials))
        if len(studies) > 1:
            record.extra["nested"] = studies[0].part is not final.part
        default = config if final.trials[0].number == 0 and final.trials[0].state == "complete" else None
        return sweep.finish(default, winners, as_yaml(repeatable(config, space)), record)


def _alike(trials: Sequence[Trial], space: Space) -> list[Trial]:
    """Those that read what the first one reads, so that a prediction still computes its features once."""
    inputs = [[branch.inputs for branch in space.configurator(trial.settings).branches] for trial in trials]
    return [trial for trial, own in zip(trials, inputs, strict=True) if own == inputs[0]]
