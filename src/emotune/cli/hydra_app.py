"""Running a command under Hydra's own command line."""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import hydra
from omegaconf import DictConfig

from emotune.api.composition import CONF, explained_errors
from emotune.api.overrides import literal, rewritten

CONFIG_FOLDER_FLAGS = ("-cd", "--config-dir", "-cp", "--config-path")
CONFIG_NAME_FLAGS = ("-cn", "--config-name")
FLAGS_WITH_VALUES = (*CONFIG_FOLDER_FLAGS, *CONFIG_NAME_FLAGS, "-c", "--cfg", "-p", "--package", "-i", "--info")
# Hydra's own logs and folders give way to the run's.
QUIET = ("hydra.run.dir=.", "hydra.output_subdir=null", "hydra/job_logging=none", "hydra/hydra_logging=none")


class Arguments(NamedTuple):
    flags: dict[str, str | None]
    overrides: list[str]

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> "Arguments":
        parsed, rest = cls({}, []), list(arguments)
        while rest:
            name, equals, value = (argument := rest.pop(0)).partition("=")
            if not name.startswith("-"):
                parsed.overrides.append(argument)
            elif equals:
                parsed.flags[name] = value
            else:
                parsed.flags[name] = rest.pop(0) if name in FLAGS_WITH_VALUES and rest else None
        return parsed

    def flag(self, names: Sequence[str]) -> str | None:
        return next((self.flags[name] for name in names if name in self.flags), None)

    @property
    def config_files(self) -> list[Path]:
        folder, name = self.flag(CONFIG_FOLDER_FLAGS), self.flag(CONFIG_NAME_FLAGS)
        return [Path(folder, f"{name.removesuffix('.yaml')}.yaml")] if folder and name else []


def run_app(config_name: str, task: Callable[[DictConfig], Any], arguments: Arguments) -> None:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # errors come back here to be explained
    with explained_errors(config_name):
        overrides = [*QUIET, *rewritten(arguments.overrides)]
        if config_name == "train" and arguments.flags.keys() & {"-m", "--multirun"}:
            overrides.insert(0, f"hydra.sweep.dir={_multirun_folder(overrides)}")
        flags = [part for flag in arguments.flags.items() for part in flag if part is not None]
        sys.argv[1:] = [*overrides, *flags]
        hydra.main(str(CONF), config_name, execution_whitelist=["hydra_plugins.*", "optuna.samplers.*"])(task)()


def _multirun_folder(overrides: Sequence[str]) -> str:
    from emotune.report.run_folder import new_folder

    named = [override.partition("=")[2] for override in overrides if override.startswith("output_dir=")]
    return named[-1] if named and "${" not in named[-1].replace("\\${", "") else literal(new_folder())
