"""Typed, validated settings, built alike from a config and from a saved model."""

import importlib
import os
import re
import sys
from collections.abc import Mapping
from functools import reduce
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta

from emotune.errors import UserError

Count = Annotated[int, Meta(ge=1)]
Positive = Annotated[float, Meta(gt=0, le=1e30)]
NonNegative = Annotated[float, Meta(ge=0, le=1e30)]
Rate = Annotated[float, Meta(ge=0, lt=1)]
Share = Annotated[float, Meta(gt=0, le=1)]
Seed = Annotated[int, Meta(ge=0, lt=2**31)]
Seconds = float

TARGET = "_target_"
PLUGINS_VARIABLE = "EMOTUNE_PLUGINS"


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    """Base of everything that a YAML file describes."""


S = TypeVar("S", bound=Settings)


def build(kind: type[S], spec: Mapping[str, Any], key: str, *, trusted: bool = True) -> S:
    """Make a `kind`, or the subclass that `_target_` names. `key` is the place in the config, for messages."""
    values = dict(spec)
    if TARGET in values:
        kind = _locate(values.pop(TARGET), kind, trusted)
    for name, value in values.items():
        if isinstance(value, Mapping) and TARGET in value:
            values[name] = build(Settings, value, f"{key}.{name}", trusted=trusted)
    try:
        return msgspec.convert(values, kind)
    except msgspec.ValidationError as error:
        raise UserError(_explain(error, kind, values, key)) from None


def describe(settings: Settings) -> dict[str, Any]:
    """The spec from which `build` makes these settings again."""
    fields = msgspec.structs.asdict(settings)
    return {TARGET: f"{type(settings).__module__}.{type(settings).__qualname__}"} | {
        name: describe(value) if isinstance(value, Settings) else msgspec.to_builtins(value)
        for name, value in fields.items()
    }


def _locate(target: str, kind: type[S], trusted: bool) -> type[S]:
    module, _, name = target.rpartition(".")
    allowed = module.startswith("emotune.") or module in sys.modules
    if not (trusted or allowed or module in os.environ.get(PLUGINS_VARIABLE, "").split(",")):
        raise UserError(f"This model needs the module {module}. If you trust it, set {PLUGINS_VARIABLE}={module}.")
    try:
        found = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"Cannot import {target} ({error}). Check the name, and PYTHONPATH.") from None
    if not (isinstance(found, type) and issubclass(found, kind)):
        raise UserError(f"{target} is not a {kind.__name__}. Name a subclass of {kind.__module__}.{kind.__name__}.")
    return found


def _explain(error: msgspec.ValidationError, kind: type[Settings], values: dict[str, Any], key: str) -> str:
    fields = {field.name: field.type for field in msgspec.inspect.type_info(kind).fields}  # type: ignore[attr-defined]
    match = re.fullmatch(r"(.*) - at `\$\.(\w+).*`", str(error))
    if not match:
        return f"{key}: {error}. Its keys are {', '.join(fields)}."
    reason, name = match.groups()
    if isinstance(field := fields[name], msgspec.inspect.LiteralType):
        reason = f"Choose one of {', '.join(map(str, field.values))}"
    return f"{f'{key}.{name}'.lstrip('.')}={values[name]} is not allowed. {reason.replace('`', '')}."


def flattened(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in config.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


def nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    config: dict[str, Any] = {}
    for key, value in flat.items():
        *groups, name = key.split(".")
        reduce(lambda parent, group: parent.setdefault(group, {}), groups, config)[name] = value
    return config
