"""Small made-up data for the tests of models and training."""

import numpy as np
from helpers import experiment

from emotune.features.examples import Examples
from emotune.features.feature_set import Layout
from emotune.tasks.classification import Classification
from emotune.training.fitting import fit_folds
from emotune.training.setup import Runtime, TrainingFold, TrainingSetup

FOLD = TrainingFold(np.arange(60), np.arange(60, 90), 1)
REFIT = TrainingFold(np.arange(90), np.arange(0), 1, {"epoch": 2})


def toy_setup(*overrides, kind="vector", classes=3, count=90, **runtime):
    """A model, and classes that it can tell apart."""
    random, labels = np.random.default_rng(0), np.arange(count) % classes
    lengths = np.ones(count, int) if kind == "vector" else random.integers(2, 9, count)
    if kind == "tokens":
        rows = [random.integers(1, 12, (size, 2)) + 7 * label for size, label in zip(lengths, labels, strict=True)]
    else:
        rows = [
            (random.normal(size=(size, 9)) + 2.5 * (np.arange(9) % classes == label)).astype(np.float32)
            for size, label in zip(lengths, labels, strict=True)
        ]
    layout = Layout(kind, {"word": 1, "bigram": 1} if kind == "tokens" else {"a": 4, "b": 2, "c": 3})
    small = () if any(override.startswith("model=") for override in overrides) else ("model.lstm_units=4",)
    made = experiment("data.batch_size=8", "trainer.max_epochs=6", *small, *overrides)
    examples = Examples.pack(layout, rows, list(range(count)))
    task = Classification(tuple(map(str, range(classes))))
    return made.branches[0].model, TrainingSetup(examples, labels, task, made.training, Runtime(workers=1, **runtime))


def toy_fit(*overrides, fold=FOLD, **options):
    return fit_folds(*toy_setup(*overrides, **options), [fold], "")[0]
