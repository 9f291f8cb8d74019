"""Objects of other libraries that a config names by `_target_`: callbacks, torch's optimizers, a LightningModule."""

import inspect
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any, Self

from emotune.errors import UserError, suggestion
from emotune.settings import TARGET, Settings

STOCK_PACKAGES = ("torch.", "pytorch_lightning.", "emotune.training.finetuning.")


class Component(Settings, frozen=True):
    """How to make one, since each fit needs its own."""

    key: str
    """Its place in the config, for messages."""
    target: str
    arguments: dict[str, Any]

    @classmethod
    def of(cls, spec: Any, key: str) -> Self:
        if not isinstance(spec, Mapping) or TARGET not in spec:
            raise UserError(f"{key} names no class. Add +{key}.{TARGET}=MODULE.CLASS.")
        return cls(key, str(spec[TARGET]), {name: value for name, value in spec.items() if name != TARGET})

    @property
    def is_stock(self) -> bool:
        return self.target.startswith(STOCK_PACKAGES) and not names_own_code(self.arguments)

    def locate(self) -> Any:
        try:
            return resolve_name(self.target)
        except (ImportError, AttributeError, ValueError) as error:
            raise UserError(f"Cannot import {self.target} ({error}). Check {self.key}, and PYTHONPATH.") from None

    def require(self, base: type, *given: Any) -> None:
        """Refuses what `make(*given)` would stumble on, before any work is done."""
        found = self.locate()
        if not (isinstance(found, type) and issubclass(found, base)):
            raise UserError(f"{self.key}: {self.target} is not a subclass of {base.__module__}.{base.__name__}.")
        signature = inspect.signature(found)
        try:
            signature.bind_partial(*given, **self.arguments)
        except TypeError:
            refuse_unknown(self.arguments, list(signature.parameters)[len(given) :], self.key, found.__name__)
        try:
            signature.bind(*given, **self.arguments)
        except TypeError as error:
            raise UserError(f"{self.key}: {found.__name__} is {error}. Add it as +{self.key}.NAME=VALUE.") from None

    def make(self, *given: Any, **fixed: Any) -> Any:
        arguments = instantiated(self.arguments, self.key) | fixed
        try:
            return self.locate()(*given, **arguments)
        except (TypeError, ValueError) as error:
            raise UserError(f"{self.key}: {self.target} refuses its arguments: {error}") from error


def instantiated(value: Any, key: str) -> Any:
    """With an object in the place of each mapping that has a `_target_`."""
    if isinstance(value, Mapping):
        if TARGET in value:
            return Component.of(value, key).make()
        return {name: instantiated(part, f"{key}.{name}") for name, part in value.items()}
    return [instantiated(part, key) for part in value] if isinstance(value, list) else value


def names_own_code(value: Any) -> bool:
    if isinstance(value, Mapping):
        return not Component.of(value, "").is_stock if TARGET in value else names_own_code(list(value.values()))
    return isinstance(value, list) and any(map(names_own_code, value))


def refuse_unknown(arguments: Mapping[str, Any], known: list[str], key: str, owner: str) -> None:
    for name in arguments:
        if name not in known:
            hint = suggestion(name, known) or f" It takes {', '.join(known) or 'none'}."
            raise UserError(f"{key}.{name} is not an argument of {owner}.{hint}")
