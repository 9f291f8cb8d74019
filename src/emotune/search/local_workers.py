"""A search's workers on this machine: processes or, for classes that no other process can import, a thread."""

import gc
from threading import Thread
from typing import Any

import torch

from emotune.dataset.dataset import Dataset
from emotune.errors import UserError
from emotune.parallel import become_worker, core_count, process_context, reaches_workers
from emotune.search.settings import Plan
from emotune.search.worker import work


class LocalWorkers:
    def __init__(self, plan: Plan, dataset: Dataset) -> None:
        self.plan, self.dataset = plan, dataset
        self.count = plan.settings.workers or (1 if _needs_gpu(plan) else dataset.workspace.workers or core_count())
        self.are_processes = reaches_workers(plan)
        self.count = self.count if self.are_processes else 1
        self.running: list[Any] = []
        self.errors = process_context().SimpleQueue()

    def alive(self) -> int:
        if not self.errors.empty():
            raise self.errors.get()
        self.running = [worker for worker in self.running if worker.is_alive()]
        return len(self.running)

    def start(self, launch_id: str) -> None:
        kind, target = (process_context().Process, _work_in_process) if self.are_processes else (Thread, _work)
        self.running.append(
            worker := kind(target=target, args=(self.plan, self.dataset, launch_id, self.errors), daemon=True)
        )
        worker.start()

    def stop(self) -> None:
        """A thread ends by itself, after its trial."""
        for worker in self.running:
            if self.are_processes:
                worker.kill()
            worker.join()


def _needs_gpu(plan: Plan) -> bool:
    """Then each worker would load its own copy of everything onto the one device."""
    extracts = any(key.startswith(("features", "audio", "augment")) for key in plan.space)
    accelerator = plan.experiment_for(plan.defaults).training.trainer.accelerator
    return accelerator != "cpu" or (extracts and torch.cuda.is_initialized())


def _work_in_process(plan: Plan, dataset: Dataset, launch_id: str, errors: Any) -> None:
    become_worker()
    gc.freeze()  # the collections between trials then pass over everything that was imported
    _work(plan, dataset, launch_id, errors)


def _work(plan: Plan, dataset: Dataset, launch_id: str, errors: Any) -> None:
    try:
        work(plan, dataset, launch_id)
    except (UserError, OSError) as error:
        errors.put(error)
