"""DDP on one machine.

Lightning's own launchers run the whole script again, or start new processes for every fit. Here the run's process is
rank 0, so it alone writes files and its callbacks are the user's own objects, and the other ranks only fit.
"""

import multiprocessing
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import cloudpickle
import torch
from pytorch_lightning.accelerators import CPUAccelerator, CUDAAccelerator
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from emotune.errors import UserError
from emotune.parallel import become_worker, can_fork, process_context
from emotune.training.setup import TrainingSettings

T = TypeVar("T")
STRATEGIES = re.compile(r"auto|ddp(_spawn|_fork|_notebook)?(_find_unused_parameters_(true|false))?")
START_TIMEOUT = timedelta(minutes=5)
EXIT_SECONDS = 10


class LocalRank(LightningEnvironment):
    """Processes that are already running, whatever Slurm's variables say."""

    def __init__(self, rank: int) -> None:
        super().__init__()
        self.rank = rank

    def local_rank(self) -> int:
        return self.rank

    def node_rank(self) -> int:
        return 0


class StartedDDP(DDPStrategy):
    def _configure_launcher(self) -> None:
        pass


def process_count(settings: TrainingSettings) -> int:
    arguments, on_gpu = settings.trainer_arguments, settings.trainer.accelerator == "gpu"
    if not STRATEGIES.fullmatch(str(arguments.get("strategy", "auto"))) or arguments.get("num_nodes", 1) != 1:
        raise UserError("A fit runs on one machine, with trainer.strategy=auto, ddp or ddp_spawn, and num_nodes=1.")
    devices = arguments.get("devices", 1)
    try:
        if on_gpu:
            return len(CUDAAccelerator.parse_devices(-1 if devices == "auto" else devices) or ())
        return CPUAccelerator.parse_devices(1 if devices == "auto" else devices)
    except (TypeError, ValueError, MisconfigurationException) as error:
        raise UserError(f"trainer.devices={devices} is not allowed. {error}") from None


def placement(settings: TrainingSettings, arguments: dict[str, Any], rank: int) -> dict[str, Any]:
    """The Trainer's arguments, with those that put it on this rank's device."""
    plugins, finds_unused = arguments.get("plugins") or [], str(arguments.get("strategy")).endswith("true")
    return (
        {"devices": 1}
        | arguments
        | {
            "accelerator": settings.trainer.accelerator,
            "strategy": StartedDDP(find_unused_parameters=finds_unused) if process_count(settings) > 1 else "auto",
            "plugins": [LocalRank(rank), *(plugins if isinstance(plugins, list) else [plugins])],
        }
    )


@contextmanager
def in_processes(work: Callable[[int], Iterator[T]], settings: TrainingSettings) -> Iterator[Iterator[T]]:
    """Runs `work(rank)` for every rank, and yields that of rank 0."""
    count, on_gpu = process_count(settings), settings.trainer.accelerator == "gpu"
    if count == 1:
        yield work(0)
        return
    if on_gpu:
        torch.cuda.init()  # which rules out a fork
    # A search's workers are daemons, which may not leave children behind. These end with their parent.
    if multiprocessing.current_process().daemon:
        multiprocessing.current_process().daemon = False
    with TemporaryDirectory() as scratch:
        group = Path(scratch), count, "nccl" if on_gpu else "gloo"
        task = work if can_fork() else _packed(work, settings)
        others = [process_context().Process(target=_follow, args=(task, rank, *group)) for rank in range(1, count)]
        for process in others:
            process.start()
        try:
            with _joined(0, *group):
                yield work(0)
                for process in others:
                    process.join(EXIT_SECONDS)
        except RuntimeError as error:  # all that rank 0 sees of another's fault is a closed connection
            for report in Path(scratch).glob("*.txt"):
                error.add_note(f"Rank {report.stem} failed first:\n{report.read_text()}")
            raise
        finally:
            for process in others:
                process.terminate()
                process.join(EXIT_SECONDS)


def _packed(work: Any, settings: TrainingSettings) -> bytes:
    """With the classes that the settings name in a notebook or a script, which a new process cannot import."""
    script = vars(sys.modules["__main__"])
    return cloudpickle.dumps((work, {name: script[name] for name in re.findall(r"__main__\.(\w+)", repr(settings))}))


def _follow(work: Any, rank: int, folder: Path, *group: Any) -> None:
    become_worker()
    with _joined(rank, folder, *group):
        try:
            if isinstance(work, bytes):
                work, classes = cloudpickle.loads(work)
                vars(sys.modules["__main__"]).update(classes)
            for _ in work(rank):
                pass
        except Exception:
            (folder / f"{rank}.txt").write_text(traceback.format_exc())


@contextmanager
def _joined(rank: int, folder: Path, count: int, backend: str) -> Iterator[None]:
    """The ranks meet through a file and talk on loopback, so nothing listens to the network."""
    for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME") if sys.platform != "win32" else ():
        os.environ.setdefault(name, "lo" if sys.platform == "linux" else "lo0")
    hook = sys.excepthook  # torch puts the rank before every traceback, for good
    store = torch.distributed.FileStore(str(folder / "group"), count)
    torch.distributed.init_process_group(backend, timeout=START_TIMEOUT, world_size=count, rank=rank, store=store)
    try:
        yield
    finally:
        torch.distributed.destroy_process_group()
        sys.excepthook = hook
