"""The cache and the cores that a run works with."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, TypeVar

import numpy as np

from emotune.cache import Arrays, Cache
from emotune.parallel import chunked, map_unordered, using_cores
from emotune.terminal import progress

T = TypeVar("T")
R = TypeVar("R")


class CachedWork(Generic[T, R]):
    """A computation on batches of requests, each of whose results is worth keeping."""

    title: str

    @property
    def batch_size(self) -> int:
        return 32

    def compute(self, requests: Sequence[T]) -> list[R]:
        raise NotImplementedError

    def packed(self, result: R) -> Arrays | None:
        """None keeps a result out of the cache."""
        raise NotImplementedError

    def unpacked(self, entry: Arrays) -> R:
        raise NotImplementedError

    def warm_up(self) -> bool:
        """Load what forked workers should share. Returns False if workers must not be used, as on a GPU."""
        return True


@dataclass(frozen=True)
class Workspace:
    cache: Cache
    workers: int | None = None
    decoded: dict[str, np.ndarray] = field(default_factory=dict)
    """Trimmed clips by their fingerprint, from their inspection until the next extraction."""

    def map(
        self, work: CachedWork[T, R], requests: Mapping[str, T], section: str | None
    ) -> Iterator[tuple[str, R, bool]]:
        """Each key, its result, and whether that had to be computed. Batches follow the order of `requests`."""
        cache, pending = self.cache.section(section) if section else Cache(None), []
        for key, request in requests.items():
            if (entry := cache.get(key)) is None:
                pending.append((key, request))
            else:
                yield key, work.unpacked(entry), False
        if not pending:
            return
        with using_cores(self.workers):
            workers, batches = self.workers if work.warm_up() else 1, chunked(pending, work.batch_size)
            with progress(work.title, len(pending)) as advance:
                for batch, results in map_unordered(partial(_compute_and_keep, work, cache), batches, workers):
                    yield from ((key, result, True) for (key, _), result in zip(batch, results, strict=True))
                    advance(len(batch))


def _compute_and_keep(work: CachedWork[T, R], cache: Cache, batch: Sequence[tuple[str, T]]) -> list[R]:
    results = work.compute([request for _, request in batch])
    for (key, _), result in zip(batch, results, strict=True):
        if cache.folder and (entry := work.packed(result)) is not None:
            cache.put(key, entry)
    return results
