"""Workers as jobs of a Hydra launcher, such as Slurm's. They share the output folder, the cache and the study."""

import copy
import gc
import json
import threading
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf

from emotune.api.composition import Composer
from emotune.api.config import Config, experiment_from, run_settings
from emotune.api.overrides import literal, without_interpolation
from emotune.api.space import Configurator, Space, distributions
from emotune.dataset.loading import load_dataset
from emotune.errors import UserError
from emotune.files import write_json
from emotune.search.methods import Method
from emotune.search.settings import Plan, SearchSettings
from emotune.search.worker import work
from emotune.settings import build
from emotune.terminal import say

BRIEF = ".workers.json"
_JOB_NUMBERS = count()
Launch = Callable[[int], Any]
"""Runs the job of that number, and returns when it has ended."""
LOCAL_LAUNCHERS = (".LocalLauncher", ".JoblibLauncher")


def plan_from(config: Config, space: Space, folder: Path, name: str) -> Plan:
    settings, method = (
        build(SearchSettings, config["search"], "search"),
        build(Method, config["hparams_search"], "hparams_search"),
    )
    return Plan(
        settings,
        method,
        config["seed"],
        space.searched,
        space.defaults,
        space.pinned,
        space.configurator,
        folder,
        name,
        space.queue,
        space.passes,
        distributions(dict(entry.partition("=")[::2] for entry in settings.promising)),
    )


def launcher_of(
    controller: DictConfig, compose: Composer, fixed: list[str], folder: Path, search: SearchSettings
) -> Launch | None:
    """None with Hydra's basic launcher."""
    if controller.hydra.runtime.choices["hydra/launcher"] == "basic":
        return None
    if not (search.storage or controller.hydra.launcher._target_.endswith(LOCAL_LAUNCHERS)):
        raise UserError(
            "Jobs on several machines cannot share SQLite, whose locks fail on network file systems. "
            "Set search.storage=postgresql://USER@HOST/DATABASE."
        )
    controller = copy.deepcopy(controller)
    OmegaConf.set_readonly(controller.hydra, False)
    jobs = str(folder / ".jobs")
    controller.hydra.sweep.dir = without_interpolation(jobs)
    controller.hydra.mode = RunMode.MULTIRUN
    controller.hydra.overrides.hydra.append(f"hydra.sweep.dir={literal(jobs)}")
    # The launcher writes this config to disk, and a YAML file may have held a password.
    controller.search.storage = None
    launcher = Plugins.instance().instantiate_launcher(
        config=controller, hydra_context=HydraContext(compose.loader, Callbacks()), task_function=run_job
    )
    return lambda number: launcher.launch([fixed], initial_job_idx=number)


class LaunchedWorkers:
    def __init__(self, launch: Launch, config: Config, space: Space, plan: Plan) -> None:
        self.launch, self.count, self.folder = launch, plan.settings.workers or 2, plan.folder
        self.brief = {
            "config": config,
            "name": plan.name,
            "ranges": space.ranges,
            "defaults": space.defaults,
            "pinned": space.pinned,
            "queue": space.queue,
            "passes": space.passes,
            "configurator": vars(space.configurator),
        }
        self.threads: list[threading.Thread] = []

    def alive(self) -> int:
        return sum(thread.is_alive() for thread in self.threads)

    def start(self, launch_id: str) -> None:
        """One job to a launch: a launcher returns when any of its jobs fails, and would hide the queued ones."""
        write_json(self.folder / BRIEF, self.brief | {"launch_id": launch_id})
        self.threads.append(thread := threading.Thread(target=self._run, args=(next(_JOB_NUMBERS),), daemon=True))
        thread.start()

    def _run(self, number: int) -> None:
        try:
            for result in self.launch(number):
                _ = result.return_value  # raises what the job raised
        except Exception as error:
            say(f"A worker job failed: {str(error).strip().splitlines()[0]} Its log is in {self.folder / '.jobs'}.")

    def stop(self) -> None:
        """Jobs see that the coordinator's lock is free, and end after their trial."""


def run_job(composed: DictConfig) -> None:
    folder = Path(HydraConfig.get().sweep.dir).parent
    brief = json.loads((folder / BRIEF).read_bytes())
    config, searched = brief["config"], distributions(brief["ranges"])
    space = Space(
        searched,
        brief["defaults"],
        brief["pinned"],
        Configurator(**brief["configurator"]),
        brief["ranges"],
        brief["queue"],
        brief["passes"],
    )
    dataset = load_dataset(experiment_from(config).data, run_settings(config, config.keys()).workspace)
    gc.freeze()  # the collections between trials then pass over everything that was imported
    work(plan_from(config, space, folder, brief["name"]), dataset, brief["launch_id"])
