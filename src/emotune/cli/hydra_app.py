"""Running a command under Hydra, with its errors in plain words."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from emotune.errors import UserError, suggestion
from emotune.search.storage import without_password

_PACKAGE = Path(__file__).parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"
PATH_KEY = re.compile(r"[\w.]*(?:\bpath|\binput|\boutput|_dir|_pattern|weights\.name)")


def run_app(config_name: str, task: Callable[[DictConfig], None], arguments: Sequence[str]) -> None:
    # Errors come back here to be explained, and Hydra's own logs and folders give way to the run's.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    quiet = ["hydra.run.dir=.", "hydra.output_subdir=null", "hydra/job_logging=none", "hydra/hydra_logging=none"]
    if config_name == "train" and {"-m", "--multirun"} & {*arguments}:
        quiet.append(f"hydra.sweep.dir={_quoted(str(_multirun_folder(arguments)))}")
    sys.argv[1:] = [*quiet, *_rewritten(arguments)]
    try:
        hydra.main(str(CONF), config_name, execution_whitelist=["hydra_plugins.*"])(task)()
    except MissingConfigException as error:
        raise UserError(_missing_option(error)) from None
    except (HydraException, OmegaConfBaseException) as error:
        if isinstance(error.__cause__, UserError):
            raise error.__cause__ from None
        raise UserError(_explained(error, config_name)) from None


def _rewritten(arguments: Sequence[str]) -> Iterator[str]:
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if not equals or key.startswith("-"):
            yield argument
        elif key == "test_data":  # one YAML file then serves a corpus in every role
            yield f"data@test_data={value}"
        elif key == "scenario" and re.fullmatch(r"[\w,]+", value):  # Hydra takes no number as a group's option
            yield f"scenario={','.join(map(_quoted, value.split(',')))}"
        elif key == "also":
            yield f"+data@also.{value}={value}"
        elif key.endswith("search.storage") and "://" in value:
            yield f"{key}={_quoted(without_password(value.strip(chr(34) + chr(39))))}"
        elif (
            PATH_KEY.fullmatch(key)
            and value not in ("", "null")
            and value[0] not in "'\"$"
            and _is_one_path(key, value)
        ):
            yield f"{key}={_quoted(value)}"
        else:
            try:
                OverridesParser.create().parse_overrides([argument])
            except OverrideParseException:
                raise UserError(
                    f'Hydra cannot read {argument}. If the value is text, quote it: "{key}={_quoted(value)}"'
                ) from None
            yield argument


def _is_one_path(key: str, value: str) -> bool:
    """A comma may also list several paths for a multirun."""
    return "," not in value or not key.endswith("path") or not all(map(os.path.exists, value.split(",")))


def _quoted(value: str) -> str:
    return "'" + re.sub(r"(\\*)('|$)", lambda match: 2 * match[1] + (match[2] and "\\'"), value) + "'"


def _multirun_folder(arguments: Sequence[str]) -> Path:
    from emotune.report.run_folder import new_folder

    named = [argument.partition("=")[2].strip("'\"") for argument in arguments if argument.startswith("output_dir=")]
    return Path(named[-1]) if named and "${" not in named[-1] else new_folder()


def _missing_option(error: MissingConfigException) -> str:
    group, _, name = (error.missing_cfg_file or "").rpartition("/")
    if not error.options:
        return str(error).splitlines()[0]
    return f"There is no {group}={name}.{suggestion(name, error.options)} The options are {', '.join(error.options)}."


def _explained(error: Exception, config_name: str) -> str:
    if match := re.search(r"Could not override '([^']+)'", str(error)):
        with hydra.initialize_config_dir(str(CONF)):
            known = flattened(OmegaConf.to_container(hydra.compose(config_name)))  # type: ignore[arg-type]
        groups = [path.name for path in CONF.iterdir() if path.is_dir()]
        hint = suggestion(match[1], {*known, *groups} - {match[1]})
        return f"{match[1]} is not a key of this configuration.{hint} Add --cfg job to see its keys."
    return " ".join(str(error).split("\n\n")[0].split())


def flattened(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in config.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat
