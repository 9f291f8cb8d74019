import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits

from emotune.cache import Cache
from emotune.parallel import POOL_SIZES, core_count
from emotune.workspace import CachedWork, Workspace


def threads():
    return torch.get_num_threads(), max(pool["num_threads"] for pool in threadpool_info())


class Counting(CachedWork):
    title = "Counting"

    def compute(self, requests):
        np.ones((2, 2)) @ np.ones(2)
        return [(*threads(), os.environ.get("TOKENIZERS_PARALLELISM")) for _ in requests]


@pytest.mark.parametrize("workers", [1, 2])
def test_work_in_the_caller_s_process_keeps_to_its_cores_and_gives_them_back(workers):
    before, environment = torch.get_num_threads(), dict(os.environ)
    with threadpool_limits(3):
        torch.set_num_threads(3)
        ((_, found, _),) = Workspace(Cache(None), workers).map(Counting(), {"key": 0}, None)
        after = threads()
    torch.set_num_threads(before)
    assert found == (workers, workers, "false") and after == (3, 3) and environment == os.environ


@pytest.mark.skipif(sys.platform != "linux" or core_count() < 2, reason="counts threads in /proc")
def test_a_command_with_one_worker_starts_no_pool_of_threads():
    script = """
import os
from emotune.api.overrides import Arguments
from emotune.cli.hydra_app import run_app
def task(config):
    import numpy, scipy.linalg, torch
    torch.ones(400, 400) @ torch.ones(400, 400)
    print(len(os.listdir("/proc/self/task")))
run_app("train", task, Arguments.parse(["workers=1"]), "")
"""
    environment = {name: value for name, value in os.environ.items() if name not in POOL_SIZES}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert result.stdout.strip() == "1", result.stderr
