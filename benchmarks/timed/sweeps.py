"""Whole sweeps on RAVDESS. The peers run a sample of the same trials briefly, and are scaled to full length."""

import json

import numpy as np
from common import job, measure, outside_trials, read_csv, timing


def _sweep(bench, name, arguments, every):
    common = [*bench.corpus("ravdess"), "scenario=emotion", "split=holdout"]
    bench.scores("ravdess_features", *common, "model=linear")  # the peers are not charged for extraction either
    ours = bench.run(f"sweep_{name}", *common, *arguments, script="sweep.py")
    trials = read_csv(ours["folder"] / "trials.csv")
    chosen = trials[1::every]
    specs = [json.dumps([*common, *(f"{key}={trial[key]}" for key in list(trial)[4:-1])]) for trial in chosen]

    def steps(trial):
        return int(trial["trainer.max_epochs"]) * float(trial["data.train_size"]) / int(trial["data.batch_size"])

    scale = sum(map(steps, trials)) / sum(map(steps, chosen))
    epochs = 5 * scale * np.array([int(trial["trainer.max_epochs"]) for trial in chosen])
    work = f"{len(trials)} `rf` trials, {name} ({outside_trials([ours]):.0%} outside trials)"
    cost = ours["wall"], ours["megabytes"]
    timing(work, *cost, "Stock Lightning", epochs @ job("peers.networks.lightning_epochs", *specs).result)
    if name == "unraced":
        compiling, per_epoch = np.array(job("peers.networks.keras_epochs", *specs).result).T
        timing(work, *cost, "Keras", len(trials) * compiling.mean() + epochs @ per_epoch)  # one compile for five folds


def unraced_sweep(bench):
    _sweep(bench, "unraced", ["search.racing=false", "search.trials=36"], 3)


def raced_sweep(bench):
    _sweep(bench, "raced", [], 5)
    _sweep(bench, "quick", ["search.contender=1"], 5)


def long_sweep(bench):
    """Table III, with trials kept short."""
    table, peaks = bench.work / "long_sweep/trials.csv", {}

    def watch(seconds, megabytes):
        done = len(read_csv(table)) if table.exists() else 0
        for mark in (20, 100, 1000):
            if mark / 2 <= done < mark:
                peaks[mark] = seconds, max(megabytes, peaks.get(mark, (0, 0))[1])

    bench.clear("long_sweep")
    short = "trainer.max_epochs=1", "data.batch_size=64", "search.folds=2", "search.trials=1000", "split=holdout"
    measure("sweep.py", *bench.corpus("emodb"), *short, "logger=none", f"output_dir={table.parent}", watch=watch)
    for mark, cost in peaks.items():
        timing(f"Trials {mark // 2} to {mark:,}", *cost)
