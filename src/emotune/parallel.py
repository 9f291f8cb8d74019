"""One single-threaded worker process per core: at these sizes a second thread gains nothing."""

import ctypes
import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, contextmanager
from itertools import chain, islice
from multiprocessing.context import SpawnContext, SpawnProcess
from types import ModuleType
from typing import Any, TypeVar

from emotune.errors import UserError

T = TypeVar("T")
R = TypeVar("R")

POOL_SIZES = [f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA", "NUMEXPR")] + [
    "VECLIB_MAXIMUM_THREADS"
]
# These pools cannot be resized, and neither tokenising nor loading weights takes long.
NO_POOLS = {"TOKENIZERS_PARALLELISM": "false", "HF_DEACTIVATE_ASYNC_LOAD": "1"}

_work: Callable[[Any], Any]

if sys.platform == "linux":
    # A child that collected its parent's garbage would wait for ever on a decoder's threads, which it does not have.
    os.register_at_fork(after_in_child=gc.freeze)


class _SpawnedProcess(SpawnProcess):
    def start(self) -> None:
        """With the caller's script hidden, or each worker would run it again."""
        script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            super().start()
        finally:
            sys.modules["__main__"] = script


class _SpawnContext(SpawnContext):
    Process = _SpawnedProcess


def can_fork() -> bool:
    """Forked workers inherit the features and the imports for free, but forking is safe only on Linux, before CUDA."""
    import torch

    return sys.platform == "linux" and not torch.cuda.is_initialized()


def process_context() -> Any:
    return multiprocessing.get_context("fork") if can_fork() else _SpawnContext()


def reaches_workers(work: object) -> bool:
    """A spawned worker can import a module's classes, but not those of a notebook or a script."""
    try:
        return can_fork() or b"__main__" not in pickle.dumps(work)
    except (pickle.PicklingError, AttributeError, TypeError):
        return False


def core_count() -> int:
    from joblib import cpu_count

    return int(cpu_count())


def chunked(values: Iterable[T], size: int) -> Iterator[list[T]]:
    values = iter(values)
    while chunk := list(islice(values, size)):
        yield chunk


@contextmanager
def using_cores(workers: int | None) -> Iterator[None]:
    """Holds every library's threads to `workers`. Spare ones would spin, and stall a machine that is shared."""
    if workers is None:
        yield
        return
    import torch
    from threadpoolctl import ThreadpoolController

    before, pools, environment = torch.get_num_threads(), ThreadpoolController(), dict(os.environ)
    too_large = [pool["filepath"] for pool in pools.info() if (pool["num_threads"] or 0) > workers]
    try:
        with pools.select(filepath=too_large).limit(limits=workers):
            torch.set_num_threads(min(before, workers))
            os.environ |= NO_POOLS
            yield
    finally:
        torch.set_num_threads(before)
        for name in NO_POOLS:
            os.environ.pop(name, None)
        os.environ |= {name: environment[name] for name in NO_POOLS if name in environment}


def single_threaded() -> AbstractContextManager[None]:
    return using_cores(1)


@contextmanager
def threads_confined() -> Iterator[None]:
    """For Praat, which starts a thread on every core and has no setting for it. Only Linux can hold it to torch's."""
    import torch

    if sys.platform != "linux" or len(allowed := os.sched_getaffinity(0)) <= torch.get_num_threads():
        yield
        return
    current = ctypes.CDLL(None).sched_getcpu()
    os.sched_setaffinity(0, sorted(allowed, key=lambda core: core != current)[: torch.get_num_threads()])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def start_with_cores(workers: int | None) -> None:
    """For a command, before its libraries load: each starts a thread on every core as it does."""
    if workers:
        os.environ |= {name: os.environ.get(name, str(workers)) for name in POOL_SIZES}


def become_worker() -> None:
    """Leave Ctrl-C to the parent, and end with it even when it is killed outright."""
    import torch
    from threadpoolctl import threadpool_limits

    def follow_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    torch.set_num_threads(1)
    threadpool_limits(1)
    os.environ |= NO_POOLS
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()


def map_unordered(work: Callable[[T], R], tasks: Iterable[T], workers: int | None = None) -> Iterator[tuple[T, R]]:
    """Yields each task with its result as it finishes.

    `work`, and the data it holds, reach each worker once. Tasks are drawn only as workers need them.
    """
    tasks, workers = iter(tasks), 1 if multiprocessing.parent_process() else workers
    first = list(islice(tasks, 2))
    if len(first) > 1:
        first += islice(tasks, max(0, (workers := workers or core_count()) - 2))
    if len(first) <= 1 or workers == 1 or not reaches_workers(work):
        yield from ((task, work(task)) for task in chain(first, tasks))
        return
    tasks, workers = chain(first, tasks), len(first)
    with single_threaded(), ProcessPoolExecutor(workers, process_context(), _start, (work,)) as pool:
        pending: dict[Future[R], T] = {}
        try:
            while True:
                pending |= {pool.submit(_run, task): task for task in islice(tasks, 2 * workers - len(pending))}
                if not pending:
                    return
                for future in wait(pending, return_when=FIRST_COMPLETED).done:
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
