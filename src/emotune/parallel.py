"""One single-threaded worker process per core: at these sizes a second thread gains nothing."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any, TypeVar

from emotune.errors import UserError

T = TypeVar("T")
R = TypeVar("R")

# Forked workers inherit the features and the imports for free. Elsewhere forking is unsafe.
CONTEXT: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
_work: Callable[[Any], Any]


def core_count() -> int:
    """Cores that this process may use; 1 inside a worker."""
    if multiprocessing.parent_process() is not None:
        return 1
    from joblib import cpu_count

    return int(cpu_count())


def chunked(values: Sequence[T], size: int) -> list[Sequence[T]]:
    return [values[start : start + size] for start in range(0, len(values), size)]


@contextmanager
def single_threaded() -> Iterator[None]:
    import torch
    from threadpoolctl import threadpool_limits

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(before)


def become_worker() -> None:
    """Leave Ctrl-C to the parent, and end with it even when it is killed outright."""
    import torch
    from threadpoolctl import threadpool_limits

    def follow_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    torch.set_num_threads(1)
    threadpool_limits(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()


def map_unordered(work: Callable[[T], R], tasks: Iterable[T], workers: int | None = None) -> Iterator[tuple[T, R]]:
    """Yields each task with its result as it finishes. `work`, and the data it holds, reach each worker once."""
    tasks = list(tasks)
    if len(tasks) <= 1 or (workers := min(workers or core_count(), len(tasks))) == 1:
        yield from ((task, work(task)) for task in tasks)
        return
    with single_threaded(), ProcessPoolExecutor(workers, CONTEXT, _start, (work,)) as pool:
        pending = {pool.submit(_run, task): task for task in tasks}
        try:
            for future in as_completed(pending):
                yield pending.pop(future), future.result()
        except BrokenProcessPool:
            raise UserError("A worker process died, most often for lack of memory. Try a lower `workers`.") from None
        except BaseException:
            for process in list(pool._processes.values()):
                process.kill()
            raise


def _start(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    become_worker()


def _run(task: Any) -> Any:
    return _work(task)
