"""How a path is to be read, and the command that says so."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from emotune.corpora.file_names import Field
from emotune.errors import UserError

Wanted = Literal["labels", "ratings", "nothing"]
"""What a command needs beside the items. Any labels will do for the first, ratings too."""


class Recognised(NamedTuple):
    option: str
    """Of the config group `data`."""
    overrides: dict[str, Any]
    """Further `data.*` keys, without the prefix."""
    how: str


@dataclass
class Reading:
    """What has been settled about a path so far."""

    path: Path
    given: dict[str, Any]
    wanted: Wanted = "labels"
    found: dict[str, Any] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)

    @property
    def columns(self) -> dict[str, Any]:
        return {key.partition(".")[2]: value for key, value in self.given.items() if key.startswith("columns.")}

    def of(self, path: Path) -> "Reading":
        return Reading(path, self.given, self.wanted)

    def take(self, what: str, source: Field) -> None:
        self.found[f"{what}_pattern"] = source.pattern
        self.remarks.append(f"{what}s from {source.name} of the names ({some(source.distinct)})")

    def command(self, **keys: Any) -> str:
        settings = [f"data.{key}={_written(value)}" for key, value in (self.given | self.found | keys).items()]
        return shlex.join(["emotune", "train", str(self.path), *settings])

    def refusal(self, *lines: object, **keys: Any) -> UserError:
        return UserError("\n".join([*map(str, lines), f"  {self.command(**keys)}"]))

    def recognised(self, option: str, what: str) -> Recognised:
        how = f"Reading {self.path} as {what} (data={option}){': ' * bool(self.remarks)}{'; '.join(self.remarks)}."
        return Recognised(option, {"path": str(self.path.absolute())} | self.found, how)


def some(values: Sequence[str]) -> str:
    return ", ".join(values[:6]) + f" and {len(values) - 6} more" * (len(values) > 6)


def _written(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{_written(inner)}" for key, inner in value.items()) + "}"
    return "null" if value is None else str(value)
