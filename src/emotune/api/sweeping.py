"""A sweep, from its overrides to its files."""

import time
import uuid
from collections.abc import Sequence
from functools import partial
from typing import Any

from emotune.api.cluster import LaunchedWorkers, plan_from
from emotune.api.composition import Composer
from emotune.api.config import Config, as_yaml, experiment_from, run_settings
from emotune.api.defaults import suited_to_data
from emotune.api.invocation import Invocation
from emotune.api.run import Run
from emotune.api.space import Space, fixed_overrides, read_space, repeatable
from emotune.api.training import open_run
from emotune.dataset.dataset import Dataset
from emotune.report.run_folder import STUDY_FILES, SWEEP_RESULTS, begin_sweep, sweep_name
from emotune.report.search_section import SearchRecord
from emotune.report.tracking import Record
from emotune.search.coordinator import Workers, search
from emotune.search.importance import parameter_importance
from emotune.search.local_workers import LocalWorkers
from emotune.search.selection import assess_winners, winner
from emotune.search.study import Trial
from emotune.settings import flattened
from emotune.terminal import say

SEARCH_KEYS = ("search", "hparams_search")


def run_sweep(compose: Composer, overrides: Sequence[str], invocation: Invocation) -> Run:
    fixed = fixed_overrides(overrides)
    controller = compose(fixed)
    config, fixed = suited_to_data(controller, fixed, compose)
    if config["search"]["racing"] is False:  # the paper's protocol has no early stopping of any kind
        fixed = ["trainer.patience=null", *fixed]
    space = read_space(overrides, fixed, compose)
    config = space.configurator.config(space.defaults)
    settings = run_settings(config, SEARCH_KEYS)
    folder = settings.output_folder().absolute()
    continued = None if settings.overwrite else sweep_name(folder)
    plan = plan_from(config, space, folder, continued or f"{folder.name}-{uuid.uuid4().hex[:6]}")
    launched = LaunchedWorkers.chosen_by(controller, compose, fixed, config, space, plan)
    files, may_replace = (*SWEEP_RESULTS, *STUDY_FILES), settings.overwrite or bool(continued)
    with open_run(config, settings, folder, files, invocation, may_replace) as run:
        dataset = run.dataset
        for branch in experiment_from(config).branches:
            dataset.examples(branch.inputs)  # once, before the workers fork
        if not continued:
            begin_sweep(folder, plan.name)
        drop = ", and without overwrite=true" * settings.overwrite
        say(f"To continue this sweep later, run the same command with output_dir={folder}{drop}")
        before = time.perf_counter()
        workers: Workers = launched or LocalWorkers(plan, dataset)
        studies = search(
            plan,
            dataset,
            _identity(config, space, dataset),
            workers,
            lambda part, trial: run.session.send(_record(plan.name, part, trial)),
        )
        winners, final = [winner(study.trials) for study in studies], studies[-1]
        best = space.configurator.config(winners[-1].settings)
        best = {key: value for key, value in best.items() if key not in SEARCH_KEYS}
        winning_row = next(row for row in final.rows if row["number"] == winners[-1].number)
        seconds = time.perf_counter() - before
        record = SearchRecord(
            plan.name,
            final.rows,
            list(space.searched),
            winning_row,
            parameter_importance(final.trials),
            workers.count,
            seconds,
        )
        configs = {"config.yaml": as_yaml(repeatable(config, space)), "best.yaml": as_yaml(best)}
        experiments = [plan.experiment_for(trial.settings) for trial in winners]
        return run.finish(best, partial(assess_winners, dataset, experiments), configs, record)


def _identity(config: Config, space: Space, dataset: Dataset) -> dict[str, dict[str, Any]]:
    return {
        "space": {key: str(getattr(kind, "choices", kind)) for key, kind in space.searched.items()},
        "data": {"the number of items": len(dataset.items), "the content's hash": dataset.fingerprint[:12]},
        "settings": flattened(config),
    }


def _record(sweep: str, part: str, trial: Trial) -> Record:
    summary = {"state": trial.state, "validation.uar": trial.score, "seconds": trial.seconds}
    curve = [
        {"epoch": step, "validation_score": score} for step, score in sorted(trial.latest.intermediate_values.items())
    ]
    return Record(f"{part}-{trial.number}", trial.settings, summary, curve, sweep)
