"""Fitting changes settings of the whole process, and so does importing Lightning. These put them back."""

import os
import random
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


@contextmanager
def isolated(on_gpu: bool = False) -> Iterator[None]:
    environment, seeds = dict(os.environ), (random.getstate(), np.random.get_state())
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    deterministic, benchmark = torch.get_deterministic_debug_mode(), torch.backends.cudnn.benchmark
    try:
        with warnings.catch_warnings(), torch.random.fork_rng(range(torch.cuda.device_count()) if on_gpu else []):
            yield
    finally:
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update({name: value for name, value in environment.items() if os.environ.get(name) != value})
        random.setstate(seeds[0])
        np.random.set_state(seeds[1])
        for number, handler in handlers.items():
            if handler is not None and threading.current_thread() is threading.main_thread():
                signal.signal(number, handler)
        torch.set_deterministic_debug_mode(deterministic)
        torch.backends.cudnn.benchmark = benchmark


@contextmanager
def denormals_flushed() -> Iterator[None]:
    """Vanishing weights would slow the arithmetic many times over."""
    was_flushing = not (torch.tensor(1e-30) * 1e-10).item()  # torch has no way to ask
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)
