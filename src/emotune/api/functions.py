"""What `import emotune` offers. `data` is a path or a DataFrame, and overrides are the command line's strings.

Any top-level key may be a keyword, such as `output_dir=...`. So may a settings object: `model=MLP(units=64)`.
"""

from __future__ import annotations

import os
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import torch

from emotune.api.composition import Composer, explained_errors
from emotune.api.config import Config, resolved, run_settings
from emotune.api.data_path import Unrecognised, with_reader
from emotune.api.defaults import suited_to_data
from emotune.api.frames import stored_rows, stored_table
from emotune.api.invocation import Invocation, without_secrets
from emotune.api.overrides import Arguments, literal, rewritten, value_of
from emotune.api.run import Run
from emotune.corpora.tables import TABLE_SUFFIXES
from emotune.errors import UserError
from emotune.inference.inputs import items_at
from emotune.process_state import settings_kept
from emotune.settings import Settings, describe

if TYPE_CHECKING:
    from emotune.api.checking import Check

Data: TypeAlias = str | os.PathLike[str] | pd.DataFrame | None


def train(data: Data = None, *overrides: str, **keys: Any) -> Run:
    """Train, evaluate, save and report."""
    with _request("train", data, overrides, keys) as request:
        from emotune.api.training import run_training

        return run_training(request.config(), request.invocation)


def sweep(data: Data = None, *overrides: str, **keys: Any) -> Run:
    """Search one model's space, then test the winner."""
    with _request("sweep", data, ["space=none"] * ("model" in _objects(keys)) + [*overrides], keys) as request:
        from emotune.api.sweeping import run_sweep

        return run_sweep(*request)


def auto(data: Data = None, *overrides: str, **keys: Any) -> Run:
    """Search features and models within `search.minutes`."""
    from emotune.api.auto import run_auto

    with _request("auto", data, overrides, keys) as request:
        return run_auto(*request)


def check(data: Data = None, *overrides: str, **keys: Any) -> Check:
    """Audit a corpus."""
    with _request("check", data, overrides, keys) as request:
        from emotune.api.checking import run_check

        return run_check(request.config(), request.invocation)


def extract(data: Data = None, *overrides: str, **keys: Any) -> pd.DataFrame:
    """A row of features for each item. Its index is the DataFrame's own, or else names the items."""
    from emotune.api.extraction import run_extraction

    try:
        with _request("train", data, overrides, keys, for_features=True) as request:
            table, rows = run_extraction(request.config(needs_labels=False))
    except Unrecognised:
        if not isinstance(data, str | os.PathLike):
            raise
        path, is_steered = Path(data).expanduser(), any(own.lstrip("+").startswith("data.") for own in overrides)
        if not path.exists() or path.suffix.lower() in TABLE_SUFFIXES or (path.is_dir() and is_steered):
            raise
        recordings = pd.Index([str(item.path) for item in items_at(path)], name="path")
        return extract(pd.DataFrame(index=recordings), *overrides, **keys)
    return table.set_axis(data.index[stored_rows(rows)]) if isinstance(data, pd.DataFrame) else table


class _Request(NamedTuple):
    compose: Composer
    overrides: list[str]
    invocation: Invocation

    def config(self, *, needs_labels: bool = True) -> Config:
        return suited_to_data(self.compose(self.overrides), self.overrides, self.compose, needs_labels=needs_labels)[0]


def _objects(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: describe(value) for key, value in keys.items() if isinstance(value, Settings)}


@contextmanager
def _request(
    name: str, data: Data, overrides: Sequence[str], keys: dict[str, Any], *, for_features: bool = False
) -> Iterator[_Request]:
    if not isinstance(data, str | os.PathLike | pd.DataFrame | None):
        raise UserError(f"The data must be a path or a DataFrame, not a {type(data).__name__}.")
    words = [data] if isinstance(data, str) else [f"data.path={literal(data)}"] * isinstance(data, os.PathLike)
    arguments, objects = Arguments.parse([*words, *map(str, overrides)]), _objects(keys)
    if unknown := arguments.flags.keys() - Arguments.COMPOSING_FLAGS - ({"-m"} if name == "sweep" else set()):
        raise UserError(f"{unknown.pop()} works only on the command line.")
    config_name = arguments.config_name or name
    with _own_state(), explained_errors(config_name):
        shown = ["DataFrame" if isinstance(data, pd.DataFrame) else repr(data and os.fspath(data))]
        shown += [
            *map(repr, without_secrets([*map(str, overrides)])),
            *(f"{k}={v!r}" for k, v in keys.items() if k != "search"),
        ]
        invocation = Invocation(f"emotune.{name}({', '.join(shown)})", arguments.config_files)
        compose = Composer.of(config_name, arguments.config_folder, **objects)
        keywords = [_override(key, value) for key, value in keys.items() if key not in objects]
        given = list(rewritten([*arguments.overrides, *keywords]))
        if not arguments.config_name:  # these two groups follow the name of a feature set or a model
            given = (
                ["~augmentation"] * (for_features or "features" in objects)
                + ["~tuning"] * bool(objects.keys() & {"features", "model"})
                + given
            )
        if isinstance(data, pd.DataFrame):
            plain = resolved(compose([override for override in given if override.startswith("cache_dir=")]))
            named = [value_of(override) for override in given if override.lstrip("+").startswith("data.columns.path=")]
            table = stored_table(data, run_settings(plain, plain.keys()).cache_folder, *named[-1:])
            given = ["data=manifest", f"data.path={literal(table)}", f"++data.root={literal(Path.cwd())}", *given]
        yield _Request(compose, with_reader(given, compose, needs_labels=not for_features), invocation)


def _override(key: str, value: Any) -> str:
    is_group_option = isinstance(value, str) and value.isidentifier() and not key.endswith("_dir")
    return f"{key}={value if is_group_option else literal(value)}"


@contextmanager
def _own_state() -> Iterator[None]:
    python_random, numpy_random = random.getstate(), np.random.get_state()
    try:
        with settings_kept(), torch.random.fork_rng([]):
            yield
    finally:
        random.setstate(python_random)
        np.random.set_state(numpy_random)
