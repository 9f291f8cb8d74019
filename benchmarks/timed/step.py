"""How far a training step is from the rate at which one core multiplies large matrices."""

import time
import timeit

import numpy as np
from common import job, prepared, timing


def step(bench):
    for units, size in ((4, 8), (16, 32), (64, 32)):
        sizes = f"model.lstm_units={units}", f"data.batch_size={size}"
        cost = job("timed.step.epochs", *bench.corpus("ravdess"), "scenario=emotion", "split=holdout", *sizes, cores=1)
        seconds, operations, rate = cost.result
        floor = f"(its products at {rate / 1e9:.0f} GFLOPS)"
        timing(f"5 epochs of 5 folds, {units} units, batch {size}", seconds, cost.megabytes, floor, operations / rate)


def epochs(*overrides):
    from emotune.evaluation.cross_validation import setups_of
    from emotune.training.fitting import fit_together
    from emotune.training.setup import Pruner, Runtime, TrainingFold

    experiment, dataset = prepared(*overrides)
    (setup,) = setups_of(dataset, experiment, Runtime())
    folds, model = dataset.splitter.validation_folds(dataset.folds[0], 5), experiment.branches[0].model
    for length in (1, 5):  # the first warms up
        started = time.perf_counter()
        planned = [TrainingFold(*fold, 0, {"epoch": length}) for fold in folds]
        fit_together(model, setup, planned, Pruner(frozenset(), None))
    seconds = time.perf_counter() - started

    layout, units = setup.examples.layout, model.lstm_units
    each_step = 2 * 4 * units * (model.step_units + 4 * units) + (3 * 2 * units + model.dense_units) * model.cnn_filters
    products = layout.width * model.step_units + len(layout.groups) * each_step + model.dense_units * setup.task.outputs
    # A multiplication and an addition for each product: once forward, and twice backward.
    operations = 6 * products * length * sum(len(fold.train) for fold in folds)
    square = np.ones((1024, 1024), np.float32)
    return seconds, operations, 2 * 1024**3 / min(timeit.repeat(lambda: square @ square, number=1))
