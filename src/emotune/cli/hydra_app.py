"""Running a command under Hydra's own command line."""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from emotune.api.composition import CONF, Composer, explained_errors
from emotune.api.data_path import with_reader
from emotune.api.overrides import Arguments, literal, rewritten
from emotune.parallel import start_with_cores

# Hydra's own logs and folders give way to the run's.
QUIET = ("hydra.run.dir=.", "hydra.output_subdir=null", "hydra/job_logging=none", "hydra/hydra_logging=none")


def run_app(config_name: str, task: Callable[[DictConfig], Any], arguments: Arguments, usage: str) -> None:
    if arguments.flags.keys() & {"-h", "--help"}:
        print(usage)
        return
    os.environ["HYDRA_FULL_ERROR"] = "1"  # errors come back here to be explained
    stated = [own.removeprefix("workers=") for own in arguments.overrides if own.startswith("workers=")]
    start_with_cores(int(stated[-1]) if stated and stated[-1].isdecimal() else None)
    with explained_errors(config_name):
        compose = Composer.of(arguments.config_name or config_name, arguments.config_folder)
        overrides = [*QUIET, *with_reader(list(rewritten(arguments.overrides)), compose)]
        if config_name in ("train", "check") and arguments.flags.keys() & {"-m", "--multirun"}:
            overrides.insert(0, f"hydra.sweep.dir={_multirun_folder(overrides)}")
        flags = [part for flag in arguments.flags.items() for part in flag if part is not None]
        sys.argv[1:] = [*overrides, *flags]
        hydra.main(str(CONF), config_name, execution_whitelist=["hydra_plugins.*", "optuna.samplers.*"])(task)()


def job_config(composed: DictConfig) -> dict[str, Any]:
    """The running job's config, with the defaults that suit its data."""
    from emotune.api.defaults import suited_to_data

    job = HydraConfig.get()
    compose = Composer(GlobalHydra.instance().config_loader(), str(job.job.config_name))
    return suited_to_data(composed, job.overrides.task, compose)[0]


def job_folder(config: dict[str, Any]) -> Path | None:
    """In a multirun each job has a folder of its own."""
    if (job := HydraConfig.get()).mode != RunMode.MULTIRUN:
        return None
    return Path(job.runtime.output_dir) if Path(config["output_dir"] or job.sweep.dir) == Path(job.sweep.dir) else None


def _multirun_folder(overrides: Sequence[str]) -> str:
    from emotune.report.run_folder import new_folder

    named = [override.partition("=")[2] for override in overrides if override.startswith("output_dir=")]
    return named[-1] if named and "${" not in named[-1].replace("\\${", "") else literal(new_folder())
