"""`emotune train`"""

import time
from pathlib import Path

from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from emotune.api.composition import Composer
from emotune.cli.hydra_app import Arguments, run_app
from emotune.cli.main import STARTED, importing, plain_errors


def run(arguments: list[str]) -> None:
    parsed = Arguments.parse(arguments)

    def train(composed: DictConfig) -> float:
        return _train(composed, parsed.config_files)

    run_app("train", train, parsed)


@plain_errors()  # before Hydra adds a line of its own
def _train(composed: DictConfig, config_files: list[Path]) -> float:
    """Returns the validation score, which is what a stock Hydra sweeper optimises."""
    with importing():
        from emotune.api.defaults import suited_to_data
        from emotune.api.training import run_training
        from emotune.report.summary import print_summary

    job = HydraConfig.get()
    compose = Composer(GlobalHydra.instance().config_loader(), str(job.job.config_name))
    config, _ = suited_to_data(composed, job.overrides.task, compose)
    started, folder = STARTED, None
    if job.mode == RunMode.MULTIRUN:
        started = time.perf_counter()
        if not config["output_dir"] or Path(config["output_dir"]) == Path(job.sweep.dir):
            folder = Path(job.runtime.output_dir)
    finished = run_training(config, started, folder, config_files)
    print_summary(finished.metrics, finished.folder)
    return float(finished.metrics["validation"]["uar"])
