"""From overrides as people type them to overrides as Hydra reads them."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import OverrideParseException

from emotune.errors import UserError
from emotune.search.storage import without_password

PATH_KEY = re.compile(r"[\w.]*(?:\bpath|\broot|\bspeakers|\binput|\boutput|_dir|_pattern|weights\.name)")
# In a path, `${seed}` and `${now:%H}` are meant as interpolations, and any other `${` as text.
MEANT_AS_TEXT = re.compile(
    r"(\\*)\$\{(?!(?:seed|now:[^{}]+|oc\.env:[^{}]+|hydra[.:][^{}]+"
    r"|(?:data|model|features|optimizer|trainer|split|scenario|audio|search)\.[\w.]+)\})"
)


def rewritten(overrides: Iterable[str]) -> Iterator[str]:
    for override in overrides:
        key, _, value = override.partition("=")
        if key == "test_data":  # one YAML file then serves a corpus in every role
            yield f"data@test_data={value}"
        elif key == "scenario" and re.fullmatch(r"[\w,]+", value):  # Hydra takes no number as a group's option
            yield f"scenario={','.join(map(quoted, value.split(',')))}"
        elif key == "also":
            yield f"+data@also.{value}={value}"
        elif key.endswith("search.storage") and "://" in value:
            yield f"{key}={quoted(without_password(value.strip(chr(34) + chr(39))))}"
        elif (
            PATH_KEY.fullmatch(key) and value not in ("", "null") and value[0] not in "'\"" and _is_one_path(key, value)
        ):
            yield f"{key}={literal(value) if os.path.exists(value) else quoted(_escaped(value, MEANT_AS_TEXT))}"  # noqa: PTH110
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


def _is_one_path(key: str, value: str) -> bool:
    """A comma may also list several paths for a multirun."""
    return "," not in value or not key.endswith("path") or not all(map(os.path.exists, value.split(",")))
