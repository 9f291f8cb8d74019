"""Running and timing whole commands."""

import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import redirect_stderr, redirect_stdout
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

ROOT = Path(__file__).parents[1]
os.environ |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "ORT_DISABLE_TELEMETRY": "1"}


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    """Peak of all processes together, with shared pages counted once."""
    output: str

    @property
    def result(self):
        """What `job.py` printed."""
        return json.loads(self.output.strip().splitlines()[-1])


def measure(*command, cores=None, environment=None, watch=lambda seconds, megabytes: None):
    arguments = [sys.executable, *map(str, command)]
    pin = (lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])) if cores else None
    with tempfile.TemporaryFile("w+") as log:
        started, peak = time.perf_counter(), 0
        process = subprocess.Popen(
            arguments, cwd=ROOT, env=environment, stdout=log, stderr=subprocess.STDOUT, preexec_fn=pin
        )
        waiter = threading.Thread(target=process.wait)
        waiter.start()
        # Reading the memory takes time, so a long command is looked at only once a second.
        while waiter.join(min(1, 0.01 + (time.perf_counter() - started) / 10)) or waiter.is_alive():
            peak = max(peak, now := memory(process.pid) / 2**20)
            watch(time.perf_counter() - started, now)
        seconds = time.perf_counter() - started
        log.seek(0)
        output = log.read()
    if process.returncode:
        raise RuntimeError(f"{' '.join(arguments)} failed:\n{output[-3000:]}")
    return Measured(seconds, peak, output)


def job(function, *arguments, cores=None):
    return measure("benchmarks/job.py", function, *arguments, cores=cores)


def memory(pid):
    try:
        process = psutil.Process(pid)
        return sum(part.memory_full_info().pss for part in [process, *process.children(recursive=True)])
    except psutil.Error:
        return 0


class Bench:
    """The options that every benchmark takes. Finished runs are kept, so an interrupted benchmark continues."""

    def __init__(self, description, parts, header="", **counts):
        parts = {part.__name__: part for part in parts}
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("data", type=Path, help="a folder with emodb, ravdess, meld and the other corpora")
        parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; default: all")
        parser.add_argument("--work", type=Path, default=ROOT / "outputs" / "benchmarks")
        parser.add_argument("--earlier", type=Path, help="the src folder of an earlier version, to time as a peer")
        for name, default in ({"seeds": 3} | counts).items():
            parser.add_argument(f"--{name}", type=int, default=default, help="default: %(default)s")
        self.options = options = parser.parse_args()
        self.data, self.work, self.seeds = options.data.absolute(), options.work.absolute(), range(options.seeds)
        self.work.mkdir(parents=True, exist_ok=True)
        self.cache = os.environ.setdefault("EMOTUNE_CACHE", str(self.work / "cache"))
        for name in options.parts or parts:
            print(f"\n## {name}\n{getattr(parts[name], 'header', header)}".rstrip(), flush=True)
            parts[name](self)

    def clear(self, name):
        shutil.rmtree(self.work / name, ignore_errors=True)
        return self.work / name

    def corpus(self, name, key="data"):
        return [f"{key}={name}", f"{key}.path={self.data / {'timit': 'timit-sample'}.get(name, name)}"]

    def scores(self, name, *arguments, command="train"):
        """A run's metrics. It is not timed, so it runs in this process and saves the start-up."""
        from emotune.cli.main import run

        folder = self.work / name
        if not (folder / "metrics.json").exists():
            with (self.work / "log.txt").open("a") as log, redirect_stdout(log), redirect_stderr(log):
                run(command, [*arguments, f"output_dir={folder}", "logger=none"])
        return json.loads((folder / "metrics.json").read_text()) | {"folder": folder}

    def over_seeds(self, name, *arguments, command="train", seeds=None):
        return [
            self.scores(f"{name}_{seed}", *arguments, f"seed={seed}", command=command) for seed in seeds or self.seeds
        ]

    def run(self, name, *arguments, script="train.py", cold=False):
        """A run's metrics, with its folder and its cost."""
        folder = self.work / name
        if not (record := folder / "cost.json").exists():
            with tempfile.TemporaryDirectory() as empty:
                cache = [f"cache_dir={empty}"] * cold
                cost = measure(script, *arguments, *cache, f"output_dir={folder}", "overwrite=true", "logger=none")
                shutil.copytree(empty, self.cache, dirs_exist_ok=True)  # for the runs that need not start cold
            record.write_text(json.dumps({"wall": cost.seconds, "megabytes": cost.megabytes}))
        return json.loads((folder / "metrics.json").read_text()) | json.loads(record.read_text()) | {"folder": folder}


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def timing(work, seconds, megabytes, peer="", peer_seconds=None):
    def shown(value):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    versus = (shown(peer_seconds), f"{peer_seconds / seconds:.{1 + (peer_seconds < seconds)}f}") if peer else ("", "")
    row(work, shown(seconds), f"{megabytes:,.0f}", peer, *versus)


def outside_trials(sweeps):
    """The share of the workers' time that went to suggestions, bookkeeping and the wait for the last trial."""
    inside = sum(float(trial["seconds"]) for run in sweeps for trial in read_csv(run["folder"] / "trials.csv"))
    return 1 - inside / sum(run["search"]["worker_seconds"] for run in sweeps)


def mean(runs, key):
    """Of a dotted key in the runs' metrics, in per cent."""
    return 100 * np.mean([reduce(dict.__getitem__, key.split("."), run) for run in runs], 0)


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def compose(*overrides):
    from emotune.api.composition import Composer
    from emotune.api.config import experiment_from, run_settings
    from emotune.api.defaults import suited_to_data
    from emotune.api.overrides import rewritten

    composer, overrides = Composer.of("train"), list(rewritten(overrides))
    config, _ = suited_to_data(composer(overrides), overrides, composer)
    return experiment_from(config), run_settings(config)


def corpus_items(bench, name):
    return compose(*bench.corpus(name), "scenario=emotion")[0].data.corpora[0].read(bench.data / name)


def spread(items, count):
    return list(items[:: max(1, len(items) // count)][:count])


def prepared(*overrides):
    from emotune.dataset.loading import load_dataset

    experiment, settings = compose(*overrides)
    return experiment, load_dataset(experiment.data, settings.workspace)
