"""Composing a config with Hydra, with its errors in plain words."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_loader import ConfigLoader
from hydra.core.utils import setup_globals
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from emotune.errors import UserError, suggestion
from emotune.settings import flattened

_PACKAGE = Path(__file__).parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"


@dataclass(frozen=True)
class Composer:
    """Composes one primary config, again and again, without Hydra's global state."""

    loader: ConfigLoader
    config_name: str
    hydra_overrides: Sequence[str] = ()
    replacements: dict[str, Any] = field(default_factory=dict)
    """Top-level keys whose content was given as a Python object."""

    @classmethod
    def of(cls, config_name: str, config_dir: Path | None = None, **replacements: Any) -> "Composer":
        setup_globals()
        search_path = create_config_search_path(str(CONF))
        if config_dir:
            search_path.prepend("command-line", f"file://{config_dir.absolute()}", anchor="schema")
        return cls(ConfigLoaderImpl(search_path), config_name, (), replacements)

    def __call__(self, overrides: Sequence[str]) -> DictConfig:
        config = self.loader.load_configuration(self.config_name, [*self.hydra_overrides, *overrides], RunMode.RUN)
        with open_dict(config):
            for key, spec in self.replacements.items():
                config[key] = spec
        return config


@contextmanager
def explained_errors(config_name: str) -> Iterator[None]:
    try:
        yield
    except MissingConfigException as error:
        raise UserError(_missing_option(error)) from None
    except (HydraException, OmegaConfBaseException) as error:
        if isinstance(error.__cause__, UserError):
            raise error.__cause__ from None
        raise UserError(_explained(error, config_name)) from None


def _missing_option(error: MissingConfigException) -> str:
    group, _, name = (error.missing_cfg_file or "").rpartition("/")
    if not error.options:
        return str(error).splitlines()[0]
    return f"There is no {group}={name}.{suggestion(name, error.options)} The options are {', '.join(error.options)}."


def _explained(error: Exception, config_name: str) -> str:
    if match := re.search(r"Could not override '([^']+)'", str(error)):
        defaults: Any = OmegaConf.to_container(Composer.of(config_name)([]))
        groups = [path.name for path in CONF.iterdir() if path.is_dir()]
        hint = suggestion(match[1], {*flattened(defaults), *groups} - {match[1]})
        return f"{match[1]} is not a key of this configuration.{hint} Add --cfg job to see its keys."
    return " ".join(str(error).split("\n\n")[0].split())
