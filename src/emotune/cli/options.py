"""`key=value` arguments for the commands that need no Hydra."""

import inspect
import sys
from pathlib import Path
from typing import TypeVar

import msgspec

from emotune.errors import UserError, suggestion
from emotune.settings import Settings

S = TypeVar("S", bound=Settings)


def parse(kind: type[S], arguments: list[str]) -> S:
    """`kind`'s docstring is the command's help. Everything after the first `=` is the value, so any path is fine."""
    usage = inspect.cleandoc(kind.__doc__ or "")
    if not arguments or {"-h", "--help"} & {*arguments}:
        print(usage)
        sys.exit(0 if arguments else 2)
    values: dict[str, object] = {}
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if len(value) > 1 and value[0] == value[-1] in "'\"":  # quoted as Hydra wants it
            value = value[1:-1]
        group, _, name = key.partition(".")
        if not equals or group not in kind.__struct_fields__ or bool(name) != (group == "columns"):
            raise UserError(f"{key} is not an option.{suggestion(key, kind.__struct_fields__)}\n\n{usage}")
        if name:
            values.setdefault(group, {})[name] = value  # type: ignore[index]
        else:
            values[key] = value
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(f"{str(error).replace('$.', '')}.\n\n{usage}") from None


def new_file(name: str, overwrite: bool) -> Path:
    path = Path(name).expanduser()
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give output= a file name.")
    if path.exists() and not overwrite:
        raise UserError(f"{path} exists. Choose another output, or pass overwrite=true.")
    return path
