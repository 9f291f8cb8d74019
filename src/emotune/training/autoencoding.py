"""Fitting an autoencoder without labels, then a head on its codes."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from msgspec import structs
from torch import Tensor, nn

from emotune.cache import Arrays, fingerprint
from emotune.code_identity import code_identity
from emotune.features.examples import Examples
from emotune.features.feature_set import Layout
from emotune.models.autoencoder import Autoencoder, AutoencoderClassifier, AutoencoderSettings, Encoder
from emotune.models.model import NeuralModel, State
from emotune.models.preprocessors import Scaler
from emotune.parallel import chunked
from emotune.settings import describe
from emotune.tasks.losses import Loss
from emotune.tasks.task import Task
from emotune.training.dispatch import fit_together
from emotune.training.neural import fit_networks
from emotune.training.optimizers import Adam
from emotune.training.setup import NO_CACHE, BatchSettings, Diverged, Fit, Pruner, TrainingFold, TrainingSetup

# What these packages do is in the examples, which are keyed by content.
UPSTREAM = ("emotune.audio", "emotune.corpora", "emotune.text")


class Pretraining(NeuralModel, frozen=True):
    """The autoencoder as a network like any other, whose one output is an example's error."""

    autoencoder: Any

    def body(self, layout: Layout, width: int, classes: int) -> nn.Module:
        return Autoencoder(self.autoencoder, width)


class Reconstruction(Task, frozen=True):
    @property
    def outputs(self) -> int:
        return 1

    def targets(self, labels: np.ndarray, smoothing: float = 0.0) -> np.ndarray:
        return np.zeros((len(labels), 1))

    def loss(self, name: Loss) -> Callable[[Tensor, Tensor], Tensor]:
        return lambda errors, _: errors

    def objective(self, labels: np.ndarray, logits: np.ndarray) -> float:
        return -float(logits.mean())


def fit_autoencoded(
    model: AutoencoderClassifier, setup: TrainingSetup, folds: Sequence[TrainingFold], pruner: Pruner | None
) -> list[Fit]:
    """Folds that divide the same development data share one autoencoder. It sees no label and no test item."""
    by_pool: dict[bytes, list[int]] = {}
    for index, fold in enumerate(folds):
        by_pool.setdefault(fold.pool, []).append(index)
    fits = {}
    for key, indices in by_pool.items():
        pool = np.frombuffer(key, np.int64)
        whole = TrainingFold(pool, pool[:0], setup.seed, name=f"{folds[indices[0]].name}_autoencoder")
        trained = _cached_autoencoder(model.autoencoder, setup, whole)
        state = {name: torch.from_numpy(array) for name, array in trained.items() if name != "losses"}
        coded = replace(setup, examples=_codes(model, setup.examples, state, pool))
        heads = fit_together(model.head, coded, [folds[index] for index in indices], None)
        for index, head in zip(indices, heads, strict=True):
            merged = state | {f"body.head.{name}": tensor for name, tensor in head.state.items()}
            fits[index] = replace(head, state=merged, reconstruction=trained["losses"].tolist())
    return [fits[index] for index in range(len(folds))]


def _cached_autoencoder(settings: AutoencoderSettings, setup: TrainingSetup, fold: TrainingFold) -> Arrays:
    """Callbacks and Lightning's loggers are there to watch a fit, so with them it is trained afresh."""
    is_watched = setup.settings.callbacks or (setup.runtime.loggers and setup.runtime.loggers.needs_trainer)
    examples, cache = setup.examples, NO_CACHE if is_watched else setup.runtime.cache.section("autoencoders")
    rows = examples.rows_of(fold.train, training=True)
    data = examples.values[examples.steps_of(rows)], examples.lengths[rows], examples.version[rows]
    code = code_identity(__name__, ignoring=UPSTREAM) if cache.folder else ""
    key = fingerprint(code, describe(settings), setup.settings.trainer_arguments, setup.seed, *data)
    with FileLock(cache.folder / f"{key}.lock") if cache.folder else nullcontext():
        if (trained := cache.get(key)) is None:
            cache.put(key, trained := train_autoencoder(settings, setup, fold))
    return trained


def train_autoencoder(settings: AutoencoderSettings, setup: TrainingSetup, fold: TrainingFold) -> Arrays:
    """The config's optimizer and LightningModule are the head's. The Trainer's arguments and callbacks serve both."""
    training = replace(
        setup.settings,
        trainer=structs.replace(setup.settings.trainer, max_epochs=settings.epochs),
        batches=BatchSettings(settings.batch_size, 1.0),
        optimizer=Adam(settings.lr, "constant"),
        module=None,
    )
    blank = np.zeros(len(setup.labels))
    unlabelled = replace(setup, labels=blank, vote_shares=None, is_added=None, task=Reconstruction(), settings=training)
    try:
        (fit,) = fit_networks(Pretraining(settings), unlabelled, [fold], None)
    except Diverged:
        raise Diverged("The autoencoder's loss became NaN or infinite. Lower model.autoencoder.lr.") from None
    kept = {name: t.numpy() for name, t in fit.state.items() if name.startswith(("preprocessor.", "body.encoder."))}
    return kept | {"losses": np.array([point["train_loss"] for point in fit.curve])}


@torch.no_grad()
def _codes(model: AutoencoderClassifier, examples: Examples, state: State, pool: np.ndarray) -> Examples:
    scaler, encoder = Scaler(examples.layout.width), Encoder(model.autoencoder, examples.layout.width).eval()
    for module, prefix in ((scaler, "preprocessor."), (encoder, "body.encoder.")):
        module.load_state_dict(
            {name.removeprefix(prefix): value for name, value in state.items() if name.startswith(prefix)}
        )
    rows, codes = (
        examples.rows_of(pool, training=True),
        np.zeros((len(examples.item), model.code_layout.width), np.float32),
    )
    for batch in chunked(rows[np.argsort(examples.lengths[rows])], 64):
        frames, lengths = examples.padded(np.array(batch))
        codes[batch] = encoder(scaler(frames[None])[0], lengths).numpy()
    return replace(examples, layout=model.code_layout, values=codes, lengths=np.ones_like(examples.lengths))
