"""A sweep from its composed config to its files."""

import copy
import json
import shlex
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hydra.core.plugins import Plugins
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf
from optuna.trial import FrozenTrial

from emotune.cli.cluster import LaunchedWorkers, plan_from
from emotune.cli.config import Config, as_yaml, recipe_from, resolved, run_settings, suited_to_data
from emotune.cli.hydra_app import flattened
from emotune.cli.main import STARTED
from emotune.cli.results import checkpoints_for, conclude
from emotune.cli.space import Space, fixed_overrides, read_space
from emotune.evaluation.dataset import Dataset, prepare
from emotune.files import write_text
from emotune.report.page import SearchRecord
from emotune.report.publishing import publish
from emotune.report.run_folder import claimed, new_folder
from emotune.report.tracking import Record, Tracker, tracking
from emotune.search.coordinator import LocalWorkers, Workers, assess_winners, search
from emotune.search.ledger import STATES, score_of
from emotune.settings import build
from emotune.terminal import say

NAME_FILE = ".sweep"
# These may change between sittings without changing what a trial means.
FREE_KEYS = (
    "output_dir",
    "overwrite",
    "cache_dir",
    "workers",
    "logger",
    "search.trials",
    "search.workers",
    "search.storage",
    "trainer.accelerator",
    "trainer.checkpoint_seconds",
)


def sweep(controller: DictConfig, context: HydraContext, task: Any, arguments: list[str]) -> None:
    def compose(overrides: list[str]) -> DictConfig:
        everything = [*controller.hydra.overrides.hydra, *overrides]
        return context.config_loader.load_configuration(controller.hydra.job.config_name, everything, RunMode.MULTIRUN)

    fixed = fixed_overrides(arguments)
    config, fixed = suited_to_data(resolved(compose(fixed)), fixed, compose)
    if config["search"]["racing"] is False:  # the paper's protocol has no early stopping of any kind
        fixed = ["trainer.patience=null", *fixed]
    space = read_space(arguments, fixed, compose)
    config = space.configurator.config(space.defaults)
    settings, tracker = run_settings(config), build(Tracker, config["logger"], "logger")
    folder = (Path(settings.output_dir).expanduser() if settings.output_dir else new_folder()).absolute()
    is_continued = (folder / NAME_FILE).exists()
    name = (folder / NAME_FILE).read_text(encoding="utf-8") if is_continued else f"{folder.name}-{uuid.uuid4().hex[:6]}"
    plan = plan_from(config, space, folder, name)
    with claimed(folder, settings.overwrite or is_continued), tracking(tracker, folder) as send:
        say(f"To continue this sweep later, run the same command with output_dir={folder}")
        dataset = prepare(recipe_from(config), settings.workspace, settings.cache_folder)
        for features, _ in dataset.recipe.branches:
            dataset.examples(features, dataset.recipe)
        write_text(folder / NAME_FILE, name)
        before = time.perf_counter()
        launch = _launcher(controller, context, task, fixed, folder)
        workers: Workers = LaunchedWorkers(launch, config, space, plan) if launch else LocalWorkers(plan, dataset)
        ledgers = search(
            plan,
            dataset,
            _identity(config, space, dataset),
            workers,
            lambda part, trial: send(_record(name, part, trial)),
            settings.overwrite,
        )

        winner, rows = ledgers[-1].winner(), ledgers[-1].rows()
        best = space.configurator.config(winner.user_attrs["settings"])
        best = {key: value for key, value in best.items() if key not in ("search", "hparams_search")}
        record = SearchRecord(
            rows,
            list(space.searched),
            next(row for row in rows if row["number"] == winner.number),
            workers.count,
            time.perf_counter() - before,
        )
        with checkpoints_for(dataset, best) as checkpoints:
            outcome = assess_winners(plan, dataset, ledgers, checkpoints)
            configs = {"config.yaml": _repeatable(config, space), "best.yaml": as_yaml(best)}
            metrics = publish(folder, outcome, configs, STARTED, time.perf_counter() - before, record)
        print(f"Trial {winner.number} won, with validation UAR {winner.value:.3f}.")
        print(f"To repeat it: emotune train -cd {shlex.quote(str(folder))} -cn best")
        conclude(folder, best, outcome, metrics, send, name)


def _launcher(
    controller: DictConfig, context: HydraContext, task: Any, fixed: list[str], folder: Path
) -> Callable[[int, int], Any] | None:
    if controller.hydra.runtime.choices["hydra/launcher"] == "basic":
        return None
    controller = copy.deepcopy(controller)
    OmegaConf.set_readonly(controller.hydra, False)
    controller.hydra.sweep.dir = str(folder / "jobs")
    controller.search.storage = (
        None  # the launcher writes this config to disk, and a YAML file may have held a password
    )
    controller.hydra.overrides.hydra.append(f"hydra.sweep.dir={json.dumps(str(folder / 'jobs'), ensure_ascii=False)}")
    launcher = Plugins.instance().instantiate_launcher(config=controller, hydra_context=context, task_function=task)
    return lambda count, first: launcher.launch([fixed] * count, initial_job_idx=first)


def _identity(config: Config, space: Space, dataset: Dataset) -> dict[str, dict[str, Any]]:
    settings = {
        key: value
        for key, value in flattened(config).items()
        if not (key.startswith(FREE_KEYS) or key.endswith(".path"))
    }
    return {
        "space": {key: str(getattr(kind, "choices", kind)) for key, kind in space.searched.items()},
        "data": {"the number of items": len(dataset.items), "the content's hash": dataset.fingerprint[:12]},
        "settings": settings,
    }


def _repeatable(config: Config, space: Space) -> str:
    """The groups that the space searches stay open to choice; everything else is as it was resolved."""
    groups = space.configurator.groups
    defaults = [*({group: space.defaults[group]} for group in groups), "_self_", {"override hydra/sweeper": "emotune"}]

    def shared(group: str) -> Config:
        options = [base[group] for base in space.configurator.bases.values()]
        return {key: value for key, value in config[group].items() if all((key, value) in o.items() for o in options)}

    fixed = config | {group: shared(group) for group in groups}
    return as_yaml(
        {"defaults": defaults} | fixed | {"hydra": {"mode": "MULTIRUN", "sweeper": {"params": space.ranges}}}
    )


def _record(sweep: str, part: str, trial: FrozenTrial) -> Record:
    summary = {"state": STATES[trial.state], "validation.uar": score_of(trial), "seconds": trial.user_attrs["seconds"]}
    curve = [{"epoch": step, "validation_score": score} for step, score in sorted(trial.intermediate_values.items())]
    return Record(f"{part}-{trial.number}", trial.user_attrs.get("settings", {}), summary, curve, sweep)
