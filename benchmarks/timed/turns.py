"""Rivals take turns on the same inputs, on one thread, and each one's least CPU time counts. Noise hits all alike."""

import importlib
import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from common import ROOT

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
AVX2 = {
    **dict.fromkeys(("ONEDNN_MAX_CPU_ISA", "MKL_ENABLE_INSTRUCTIONS"), "AVX2"),
    **{"ATEN_CPU_CAPABILITY": "avx2", "OPENBLAS_CORETYPE": "Haswell"},
    **{"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""},
}


class Side(NamedTuple):
    maker: list
    """`MODULE.FUNCTION` and its arguments. It returns the work for a list of paths or texts."""
    environment: tuple = ()


class Turns(ExitStack):
    """Keeps a process for each environment."""

    def __init__(self):
        super().__init__()
        self.processes = {}

    def run(self, side, inputs, *, values=False):
        if side.environment not in self.processes:
            command = [sys.executable, "benchmarks/job.py", "timed.turns.serve"]
            environment = os.environ | ONE_THREAD | dict(side.environment)
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            process = self.enter_context(subprocess.Popen(command, cwd=ROOT, env=environment, **pipes))
            self.callback(process.communicate)
            self.processes[side.environment] = process
        process = self.processes[side.environment]
        print(json.dumps([side.maker, inputs, values], default=str), file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    def values(self, side, inputs):
        return np.array(self.run(side, inputs, values=True))

    def milliseconds(self, sides, inputs, rounds=3):
        """For each input, by side."""
        times = [[self.run(side, inputs) for side in sides.values()] for _ in range(rounds)]
        return dict(zip(sides, (1000 * np.min(times, 0) / len(inputs)).tolist(), strict=True))


def serve():
    @lru_cache(6)
    def warmed(function, *arguments, first):
        module, _, name = function.rpartition(".")
        work = getattr(importlib.import_module(module), name)(*arguments)
        work([first])
        return work

    replies, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        maker, inputs, wants_values = json.loads(line)
        work, started = warmed(*maker, first=inputs[0]), time.process_time()
        results = work(inputs)
        seconds = time.process_time() - started
        print(json.dumps(np.vstack(results).tolist() if wants_values else seconds), file=replies, flush=True)
    sys.stdout = replies
