"""Fitting an autoencoder without labels, then a head on its codes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import torch
from filelock import FileLock
from pytorch_lightning import LightningModule

from emotune.cache import Arrays, fingerprint
from emotune.features.examples import Examples
from emotune.models.autoencoder import Autoencoder, AutoencoderClassifier, AutoencoderSettings, Encoder
from emotune.models.model import NeuralModel, State
from emotune.models.preprocessors import Scaler
from emotune.parallel import chunked
from emotune.settings import describe
from emotune.training.data_module import Batch, FoldsDataModule
from emotune.training.dispatch import fit_together
from emotune.training.neural import lightning_trainer
from emotune.training.optimizers import Adam
from emotune.training.setup import BatchSettings, Diverged, Fit, Pruner, TrainingFold, TrainingSetup
from emotune.training.stepper import Stepper

# Raise this when the autoencoder's definition changes, so that cached ones are trained again.
AUTOENCODER_VERSION = 3


class AutoencoderModule(LightningModule):
    def __init__(self, settings: AutoencoderSettings, scaler: Scaler) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.settings, self.scaler, self.autoencoder = settings, scaler, Autoencoder(settings, scaler.width)
        self.losses: list[float] = []

    def configure_optimizers(self) -> None:
        self.stepper = Stepper(self.autoencoder, 1, Adam(self.settings.lr), 0.0)

    def training_step(self, batches: Callable[..., Iterator[Batch]]) -> None:
        losses = []
        for batch in batches(self.current_epoch, np.ones(1, bool), self.device):
            loss = self.autoencoder(self.scaler(batch.features)[0], batch.lengths[0]).mean()
            self.stepper.step(torch.autograd.grad(loss, self.stepper.parameters), batch.active, self.settings.lr)
            losses.append(loss.detach())
        self.losses.append(float(torch.stack(losses).mean()))
        if not np.isfinite(self.losses[-1]):
            raise Diverged("The autoencoder's loss became NaN or infinite. Lower model.autoencoder.lr.")


def fit_autoencoded(
    model: AutoencoderClassifier, setup: TrainingSetup, folds: Sequence[TrainingFold], pruner: Pruner | None
) -> list[Fit]:
    """Jobs that divide the same development data share one autoencoder. It sees no label and no test item."""
    by_pool: dict[bytes, list[int]] = {}
    for index, fold in enumerate(folds):
        by_pool.setdefault(fold.pool, []).append(index)
    fits = {}
    for key, indices in by_pool.items():
        pool = np.frombuffer(key, np.int64)
        trained = _cached_autoencoder(model.autoencoder, setup, pool)
        state = {name: torch.from_numpy(array) for name, array in trained.items() if name != "losses"}
        heads = fit_together(
            model.head,
            replace(setup, examples=_codes(model, setup.examples, state, pool)),
            [folds[i] for i in indices],
            None,
        )
        for index, head in zip(indices, heads, strict=True):
            merged = state | {f"body.head.{name}": tensor for name, tensor in head.state.items()}
            fits[index] = replace(head, state=merged, reconstruction=trained["losses"].tolist())
    return [fits[index] for index in range(len(folds))]


def _cached_autoencoder(settings: AutoencoderSettings, setup: TrainingSetup, pool: np.ndarray) -> Arrays:
    examples, cache = setup.examples, setup.runtime.cache.section("autoencoders")
    rows = examples.rows_of(pool, training=True)
    key = fingerprint(
        AUTOENCODER_VERSION,
        describe(settings),
        setup.seed,
        examples.values[examples.steps_of(rows)],
        examples.lengths[rows],
    )
    with FileLock(cache.folder / f"{key}.lock") if cache.folder else nullcontext():
        if (trained := cache.get(key)) is None:
            cache.put(key, trained := train_autoencoder(settings, setup, pool))
    return trained


def train_autoencoder(settings: AutoencoderSettings, setup: TrainingSetup, pool: np.ndarray) -> Arrays:
    scaler = Scaler(setup.examples.layout.width)
    scaler.fit(setup.examples, setup.examples.rows_of(pool, training=True))
    torch.manual_seed(setup.seed)
    module = AutoencoderModule(settings, scaler)
    batches = replace(setup, settings=replace(setup.settings, batches=BatchSettings(settings.batch_size, 1.0)))
    with lightning_trainer(setup.settings.trainer.accelerator, settings.epochs, []) as trainer:
        trainer.fit(
            module, datamodule=FoldsDataModule(NeuralModel(), batches, [TrainingFold(pool, pool[:0], setup.seed)])
        )
    state = scaler.state_dict(prefix="preprocessor.") | module.autoencoder.encoder.state_dict(prefix="body.encoder.")
    return {name: tensor.cpu().numpy() for name, tensor in state.items()} | {"losses": np.array(module.losses)}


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
