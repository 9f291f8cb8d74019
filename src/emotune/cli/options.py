"""`key=value` arguments for the commands that need no Hydra."""

import inspect
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

import msgspec

from emotune.errors import UserError, suggestion
from emotune.files import TABLE_WRITERS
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


def model_files(run: str) -> list[Path]:
    """What makes up a saved model, named by its run's folder or by its own."""
    folder = Path(run).expanduser()
    patterns = ("model.json", "weights.safetensors", "features*/**/*")
    return [file for root in (folder, folder / "model") for pattern in patterns for file in root.glob(pattern)]


def new_table(name: str, overwrite: bool, inputs: Iterable[Path]) -> Path:
    if Path(name).suffix.lower() not in ("", *TABLE_WRITERS):
        raise UserError(f"{name} does not name a kind of table. End it in {', '.join(TABLE_WRITERS)}.")
    return new_file(name, overwrite, inputs)


def require_other_than(output: Path, inputs: Iterable[Path]) -> None:
    """Under any name: through a link, or in another letter case."""
    if output.exists() and any(
        source.expanduser().exists() and output.samefile(source.expanduser()) for source in inputs
    ):
        raise UserError(f"{output} is one of this command's inputs, so it is never replaced. Name a new file.")


def new_file(name: str, overwrite: bool, inputs: Iterable[Path] = ()) -> Path:
    path = Path(name).expanduser()
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give output= a file name.")
    require_other_than(path, inputs)
    if path.exists() and not overwrite:
        raise UserError(f"{path} exists. Choose another output, or pass overwrite=true.")
    return path
