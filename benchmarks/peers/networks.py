"""The same networks under stock Lightning and under Keras."""

import json
import os
import time

import numpy as np
from common import prepared


def _fold(overrides):
    """The experiment, and one training part of the size that it would fit on."""
    experiment, dataset = prepared(*overrides)
    examples = dataset.examples(experiment.branches[0].inputs)
    train = dataset.splitter.validation_folds(dataset.folds[0], 5)[0].train
    rows = np.random.default_rng(0).permutation(examples.rows_of(train))
    rows = rows[: round(len(rows) * experiment.training.batches.train_size)]
    return experiment, examples, rows, dataset.labels[examples.item[rows]], dataset.task.outputs


def _grouped(examples, rows):
    values = examples.values[rows]
    values = (values - values.mean(0)) / (values.std(0) + 1e-6)
    widest = max(examples.layout.groups.values())
    return np.stack(
        [np.pad(values[:, s], ((0, 0), (0, widest - s.stop + s.start))) for s in examples.layout.spans().values()], 1
    )


def _stock_fit(network, loss, loader, epochs, optimizer):
    """Seconds for each epoch, not counting set-up."""
    import logging
    import warnings

    import pytorch_lightning as pl

    logging.disable()
    warnings.simplefilter("ignore")
    marks = []

    class Module(pl.LightningModule):
        def __init__(self):
            super().__init__()
            self.network = network

        def training_step(self, batch):
            return loss(batch)

        def configure_optimizers(self):
            return optimizer

        def on_train_epoch_start(self):
            marks.append(time.perf_counter())

    options = {
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    pl.Trainer(max_epochs=epochs, accelerator="cpu", **options).fit(Module(), loader)
    return (time.perf_counter() - marks[0]) / epochs


def lightning_epochs(*trials):
    """For each JSON list of overrides: seconds an epoch of one fold takes with the same network from torch's layers."""
    import torch
    from torch import nn
    from torch.utils.data import DataLoader, TensorDataset

    from emotune.models.layers import ACTIVATIONS
    from emotune.models.preprocessors import Vocabulary
    from emotune.tasks.losses import LOSSES

    class Stock(nn.Module):
        def __init__(self, model, groups, classes, vocabulary):
            super().__init__()
            self.embedding = nn.Embedding(vocabulary, model.step_units, 0) if vocabulary else None
            self.entry = nn.Parameter(0.1 * torch.randn(len(groups), max(groups), model.step_units))
            self.lstm = nn.LSTM(model.step_units, model.lstm_units, 2, batch_first=True, bidirectional=True)
            self.convolution = nn.Conv1d(2 * model.lstm_units, model.cnn_filters, 3, padding=1)
            self.dense = nn.Linear(model.cnn_filters * (2 if vocabulary else len(groups)), model.dense_units)
            self.output = nn.Sequential(nn.Dropout(model.dropout), nn.Linear(model.dense_units, classes))
            self.dropout, self.activation = nn.Dropout(model.input_dropout), ACTIVATIONS[model.activation]

        def forward(self, x):
            steps = (
                self.dropout(self.embedding(x)).sum(2)
                if self.embedding
                else torch.einsum("bgw,gwu->bgu", self.dropout(x), self.entry)
            )
            maps = self.activation(self.convolution(self.lstm(steps)[0].transpose(1, 2)).transpose(1, 2))
            summary = torch.cat([maps.mean(1), maps.amax(1)], 1) if self.embedding else maps.flatten(1)
            return self.output(self.activation(self.dense(summary)))

    def one(overrides):
        experiment, examples, rows, labels, classes = _fold(overrides)
        model, size, vocabulary = experiment.branches[0].model, experiment.training.batches.batch_size, 0
        targets = torch.eye(classes)[labels]
        if examples.layout.kind == "tokens":
            known = Vocabulary()
            known.fit(examples, rows)
            vocabulary, pairs = (
                known.width,
                [(known(examples.padded(np.array([[r]]))[0])[0, 0], t) for r, t in zip(rows, targets, strict=True)],
            )
            loader = DataLoader(
                pairs,
                size,
                True,
                collate_fn=lambda batch: [
                    nn.utils.rnn.pad_sequence(list(part), True) for part in zip(*batch, strict=True)
                ],
            )
        else:
            loader = DataLoader(TensorDataset(torch.from_numpy(_grouped(examples, rows)), targets), size, True)
        network = Stock(model, list(examples.layout.groups.values()), classes, vocabulary)
        # torch has no Ftrl; Adagrad does a part of its arithmetic.
        kind = getattr(torch.optim, type(experiment.training.optimizer).__name__, torch.optim.Adagrad)
        optimizer = kind(network.parameters(), experiment.training.optimizer.lr, weight_decay=2 * model.l2)
        epochs = max(1, round(100 / len(loader)))
        return _stock_fit(
            network, lambda batch: LOSSES[model.loss](network(batch[0]), batch[1]).mean(), loader, epochs, optimizer
        )

    def best(overrides):
        """On one thread or on all, whichever is quicker."""
        seconds = []
        for threads in (1, os.cpu_count()):
            torch.set_num_threads(threads)
            seconds.append(one(overrides))
        return min(seconds)

    torch.set_flush_denormal(True)
    one(json.loads(trials[0]))  # warm up
    return [best(json.loads(trial)) for trial in trials]


def keras_epochs(*trials):
    """For each trial: seconds to compile, and seconds an epoch, with XLA and a whole epoch to each call."""
    os.environ["KERAS_BACKEND"] = "jax"
    import keras
    from keras import layers

    def one(overrides):
        experiment, examples, rows, labels, classes = _fold(overrides)
        model, size = experiment.branches[0].model, experiment.training.batches.batch_size
        count = max(1, round(len(rows) / size)) * size  # whole batches, or XLA would compile twice
        x, y = (
            np.resize(_grouped(examples, rows), (count, 14, 30)),
            np.resize(np.eye(classes)[labels], (count, classes)),
        )
        shared = {"kernel_regularizer": keras.regularizers.L2(model.l2)}
        network = keras.Sequential(
            [
                keras.Input(x.shape[1:]),
                layers.Dropout(model.input_dropout),
                layers.EinsumDense("bgw,gwu->bgu", (x.shape[1], model.step_units), **shared),
                *(
                    layers.Bidirectional(layers.LSTM(model.lstm_units, return_sequences=True, **shared))
                    for _ in range(2)
                ),
                layers.Conv1D(model.cnn_filters, 3, padding="same", activation=model.activation, **shared),
                layers.Flatten(),
                layers.Dense(model.dense_units, model.activation, **shared),
                layers.Dropout(model.dropout),
                layers.Dense(classes, "softmax", **shared),
            ]
        )
        chosen = experiment.training.optimizer
        optimizer = getattr(keras.optimizers, type(chosen).__name__)(chosen.lr)
        network.compile(optimizer, model.loss, jit_compile=True, steps_per_execution=count // size)
        seconds, epochs = [], max(2, round(300 * size / count))
        for length in (1, epochs):
            started = time.perf_counter()
            network.fit(x, y, size, length, verbose=0)
            seconds.append((time.perf_counter() - started) / length)
        return [seconds[0] - seconds[1], seconds[1] * len(rows) / count]

    return [one(json.loads(trial)) for trial in trials]


def autoencoder_epochs(*overrides):
    """Seconds an epoch: padded to the longest word under stock Lightning (from a sample of batches), and emotune's."""
    import torch
    from msgspec import structs
    from torch.utils.data import DataLoader, TensorDataset

    from emotune.models.autoencoder import Autoencoder
    from emotune.parallel import single_threaded
    from emotune.tasks.task import Task
    from emotune.training.autoencoding import train_autoencoder
    from emotune.training.setup import Runtime, TrainingFold, TrainingSetup

    experiment, examples, rows, _, _ = _fold(overrides)
    settings = structs.replace(experiment.branches[0].model.autoencoder, epochs=1)
    network = Autoencoder(settings, examples.layout.width)
    sample = [part[:300] for part in examples.padded(rows)]
    loader = DataLoader(TensorDataset(*sample), settings.batch_size, True)
    stock = _stock_fit(network, lambda batch: network(*batch).mean(), loader, 1, torch.optim.Adam(network.parameters()))
    setup = TrainingSetup(examples, np.zeros(examples.item.max() + 1), Task(), experiment.training, Runtime())
    with single_threaded():
        for part in (rows[:20], rows):  # the first warms up
            started = time.perf_counter()
            train_autoencoder(settings, setup, TrainingFold(np.unique(examples.item[part]), rows[:0], 0))
    return [stock * len(rows) / len(sample[0]), time.perf_counter() - started]
