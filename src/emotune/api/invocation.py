"""How a command was called, which its report repeats."""

import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from emotune.search.storage import without_password


@dataclass(frozen=True)
class Invocation:
    command: str
    config_files: Sequence[Path] = ()
    started: float = field(default_factory=time.perf_counter)


def without_secrets(words: Sequence[str]) -> list[str]:
    return [without_password(word) if "search.storage=" in word else word for word in words]


def command_line(name: str, arguments: Sequence[str]) -> str:
    return shlex.join(["emotune", name, *without_secrets(arguments)])
