"""Questions about a search space."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

Params = dict[str, Any]
Distributions = Mapping[str, BaseDistribution]
MAX_GRID = 10_000


def is_ladder(kind: BaseDistribution) -> bool:
    return isinstance(kind, CategoricalDistribution) and all(type(choice) in (int, float) for choice in kind.choices)


def nearest(kind: Any, value: Any) -> Any:
    """The value of a distribution that is most like `value`."""
    is_number = type(value) in (int, float)
    if not isinstance(kind, CategoricalDistribution):
        value = min(max(value if is_number else (kind.low + kind.high) / 2, kind.low), kind.high)
        stepped = kind.low + round((value - kind.low) / kind.step) * kind.step if kind.step else value
        return type(kind.low)(min(stepped, kind.high))
    if is_ladder(kind) and is_number:
        return min(kind.choices, key=lambda choice: abs(choice - value))
    return value if value in kind.choices else kind.choices[0]


def grid(space: Distributions) -> Iterator[Params]:
    """Every point of a small, finite space, and none of any other."""
    axes = [_values(kind) for kind in space.values()]
    if math.prod(map(len, axes)) <= MAX_GRID:
        yield from (dict(zip(space, point, strict=True)) for point in product(*axes))


def _values(kind: Any) -> Sequence[Any]:
    if isinstance(kind, CategoricalDistribution):
        return kind.choices
    count = round((kind.high - kind.low) / kind.step) + 1 if kind.step else math.inf
    return [nearest(kind, kind.low + n * kind.step) for n in range(int(count))] if count <= MAX_GRID else ()


def suggest(trial: optuna.Trial, key: str, kind: Any) -> Any:
    if isinstance(kind, CategoricalDistribution):
        return trial.suggest_categorical(key, kind.choices)
    draw = trial.suggest_int if isinstance(kind, IntDistribution) else trial.suggest_float
    return draw(key, kind.low, kind.high, step=kind.step, log=kind.log)
