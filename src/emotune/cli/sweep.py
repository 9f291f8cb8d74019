"""`emotune sweep`"""

import shlex

from hydra.types import HydraContext
from omegaconf import DictConfig

from emotune.api.composition import Composer
from emotune.cli.hydra_app import Arguments, run_app
from emotune.cli.main import STARTED, importing


def run(arguments: list[str]) -> None:
    run_app("sweep", _never_called, Arguments.parse(arguments))


def _never_called(config: DictConfig) -> None:
    """Hydra hands a multirun to its sweeper, `hydra_plugins.emotune_sweeper`, which calls `sweep`."""


def sweep(controller: DictConfig, context: HydraContext, overrides: list[str]) -> None:
    with importing():
        from emotune.api.sweeping import run_sweep
        from emotune.report.summary import print_summary

    compose = Composer(context.config_loader, controller.hydra.job.config_name, controller.hydra.overrides.hydra)
    finished = run_sweep(compose, overrides, STARTED)
    search = finished.metrics["search"]
    print(f"Trial {search['winner']} won, with validation UAR {search['uar']:.3f}.")
    print(f"To repeat it: emotune train -cd {shlex.quote(str(finished.folder))} -cn best")
    print_summary(finished.metrics, finished.folder)
