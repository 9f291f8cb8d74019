"""A search's time limit."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf

from emotune.settings import Seconds

# Writing the files and drawing the report.
PUBLISHING: Seconds = 6


@dataclass
class Budget:
    deadline: float
    """A `time.perf_counter()`."""

    @classmethod
    def of(cls, minutes: float | None, started: float) -> "Budget":
        return cls(started + 60 * minutes - PUBLISHING if minutes else inf)

    @property
    def left(self) -> Seconds:
        return self.deadline - time.perf_counter()

    @contextmanager
    def paused(self) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self.deadline += time.perf_counter() - started


def testing_seconds(trial_seconds: Seconds, test_folds: int, workers: int) -> Seconds:
    """Each test fold costs about a trial and a refit. With several, a fold's own winner may be fitted as well."""
    return 1.8 * trial_seconds * (1 if test_folds == 1 else 1.5 * test_folds + 1) / min(workers, test_folds)
