"""From overrides as people type them to overrides as Hydra reads them."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import OverrideParseException

from emotune.api.composition import CONF
from emotune.errors import UserError
from emotune.search.storage import without_password

# Keys whose values are taken as they are typed.
TEXT_KEY = re.compile(
    r"\+*[\w.]*(?:\bpath|\broot|\bspeakers|\binput|\boutput|_dir|_pattern|\.labels|columns\.\w+|weights\.name)"
)
# In a path, `${seed}` and `${now:%H}` are meant as interpolations, and any other `${` as text.
MEANT_AS_TEXT = re.compile(
    r"(\\*)\$\{(?!(?:seed|now:[^{}]+|oc\.env:[^{}]+|hydra[.:][^{}]+"
    r"|(?:data|model|features|optimizer|trainer|split|scenario|audio|search)\.[\w.]+)\})"
)


FOLDER_FLAGS, NAME_FLAGS = ("-cd", "--config-dir", "-cp", "--config-path"), ("-cn", "--config-name")
FLAGS_WITH_VALUES = (*FOLDER_FLAGS, *NAME_FLAGS, "-c", "--cfg", "-p", "--package", "-i", "--info")


@dataclass(frozen=True)
class Arguments:
    flags: dict[str, str | None]
    overrides: list[str]

    COMPOSING_FLAGS: ClassVar = {*FOLDER_FLAGS, *NAME_FLAGS}

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> "Arguments":
        """A bare path stands for `data.path`."""
        parsed, rest = cls({}, []), list(arguments)
        while rest:
            name, equals, value = (argument := rest.pop(0)).partition("=")
            if name.startswith("-"):
                parsed.flags[name] = value if equals else rest.pop(0) if name in FLAGS_WITH_VALUES and rest else None
            elif _exists(argument) or not (equals or re.fullmatch(r"~[\w.@]+(/\w+)?", argument)):
                if any(override.startswith("data.path=") for override in parsed.overrides):
                    raise UserError(f"{argument} is neither key=value nor the only path. Quote a path with spaces.")
                parsed.overrides.append(f"data.path={literal(argument)}")
            else:
                parsed.overrides.append(argument)
        return parsed

    @property
    def config_folder(self) -> Path | None:
        return next((Path(folder) for flag in FOLDER_FLAGS if (folder := self.flags.get(flag))), None)

    @property
    def config_name(self) -> str | None:
        return next((name.removesuffix(".yaml") for flag in NAME_FLAGS if (name := self.flags.get(flag))), None)

    @property
    def config_files(self) -> list[Path]:
        return [self.config_folder / f"{self.config_name}.yaml"] if self.config_folder and self.config_name else []


def rewritten(overrides: Iterable[str]) -> Iterator[str]:
    for override in overrides:
        key, _, value = override.partition("=")
        if value == "null" and (CONF / key.removeprefix("test_")).is_dir():  # Hydra takes no null as a group's option
            if not (CONF / key / "none.yaml").exists():
                raise UserError(f"{key} cannot be null. Name one of its options, or leave it out.")
            yield f"{key}=none"
        elif key == "test_data":  # one YAML file then serves a corpus in every role
            yield f"data@test_data={value}"
        elif key == "scenario" and re.fullmatch(r"[\w,]+", value):  # Hydra takes no number as a group's option
            yield f"scenario={','.join(map(quoted, value.split(',')))}"
        elif key == "also":
            yield f"+data@also.{value}={value}"
        elif key.endswith("search.storage") and "://" in value:
            yield f"{key}={quoted(without_password(value.strip(chr(34) + chr(39))))}"
        elif (
            TEXT_KEY.fullmatch(key) and value not in ("", "null") and value[0] not in "'\"" and _is_one_path(key, value)
        ):
            yield f"{key}={literal(value) if _exists(value) else quoted(_escaped(value, MEANT_AS_TEXT))}"
        else:
            try:
                OverridesParser.create().parse_overrides([override])
            except OverrideParseException:
                raise UserError(
                    f'Hydra cannot read {override}. If the value is text, quote it: "{key}={quoted(value)}"'
                ) from None
            yield override


def literal(value: Any) -> str:
    """A Python value in the override grammar."""
    if isinstance(value, str | os.PathLike):
        return quoted(without_interpolation(os.fspath(value)))
    if isinstance(value, dict):
        keys = (re.sub(r"([\\()\[\]{}:=, \t])", r"\\\1", str(key)) for key in value)
        return "{" + ",".join(f"{key}:{literal(part)}" for key, part in zip(keys, value.values(), strict=True)) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(literal, value)) + "]"
    return "null" if value is None else str(value)


def value_of(override: str) -> Any:
    value = OverridesParser.create().parse_override(override).value()
    return re.sub(r"(\\*)\\\$\{", lambda match: match[1][::2] + "${", value) if isinstance(value, str) else value


def without_interpolation(text: str) -> str:
    return _escaped(text, re.compile(r"(\\*)\$\{"))


def quoted(value: str) -> str:
    return "'" + re.sub(r"(\\*)('|$)", lambda match: 2 * match[1] + (match[2] and "\\'"), value) + "'"


def _escaped(text: str, openings: re.Pattern[str]) -> str:
    return openings.sub(lambda match: 2 * match[1] + "\\${", text)


def _exists(text: str) -> bool:
    return os.path.exists(text)  # noqa: PTH110 - unlike Path.exists, it bears any text


def _is_one_path(key: str, value: str) -> bool:
    """A comma may also list several paths for a multirun."""
    return "," not in value or not key.endswith("path") or not all(map(_exists, value.split(",")))
