"""One run's dealings with its tracker, whose failures are reported and never raised."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from emotune.terminal import say
from emotune.training.loggers import Loggers


class Record(NamedTuple):
    name: str
    config: dict[str, Any]
    summary: dict[str, Any]
    curve: list[dict[str, float]]
    group: str | None = None
    predictions: Sequence[dict[str, Any]] = ()
    """Empty for a trial."""


class TrackingSession:
    """The base class keeps nothing."""

    def __init__(self, loggers: Loggers) -> None:
        self.loggers, self.is_working = loggers, True

    def send(self, record: Record) -> None:
        """To be called once the result is safe on disk. It gives up for good at the first failure."""
        if self.is_working:
            self.attempt(self.write, record)

    def attempt(self, action: Callable[..., None], *arguments: Any) -> None:
        try:
            action(*arguments)
        except (Exception, SystemExit) as error:  # wandb exits when its service has failed
            if self.is_working:
                say(f"The tracker failed ({type(error).__name__}: {str(error)[:200]}). The run does not depend on it.")
            self.is_working = False

    def write(self, record: Record) -> None:
        pass

    def close(self) -> None:
        pass


def mean_curve(curves: Iterable[Sequence[Mapping[str, float]]]) -> list[dict[str, float]]:
    points: dict[int, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for curve in curves:
        for step, point in enumerate(curve):
            for key, value in point.items():
                points[step][key].append(value)
    return [{key: float(np.mean(values)) for key, values in point.items()} for point in points.values()]
