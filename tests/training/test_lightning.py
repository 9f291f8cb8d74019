import json
import logging
import os
import re
import signal
import subprocess
import sys
import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import experiment, train
from pytorch_lightning import Callback
from sklearn.metrics import recall_score
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn
from toy import FOLD, REFIT, toy_fit, toy_setup

from emotune.cache import Cache
from emotune.errors import UserError
from emotune.models.model import NeuralModel
from emotune.training.fitting import fit_folds
from emotune.training.loggers import Loggers
from emotune.training.module import NetworkModule

TRAINER = "+trainer.devices=1"
EVENTS = []


class Spy(Callback):
    def on_train_batch_start(self, trainer, module, batch, batch_idx):
        self.weights = nn.utils.parameters_to_vector(module.parameters()).detach()

    def on_train_batch_end(self, trainer, module, outputs, batch, batch_idx):
        moved = float((nn.utils.parameters_to_vector(module.parameters()).detach() - self.weights).norm())
        (optimizer,) = trainer.optimizers
        EVENTS.append(
            {"size": batch.rows.numel(), "moved": moved, "kind": type(optimizer), **optimizer.param_groups[0]}
        )

    def on_train_end(self, trainer, module):
        EVENTS.append({name: float(value) for name, value in trainer.callback_metrics.items()})
        warnings.warn("the user's own", stacklevel=1)


class Contrary(NetworkModule):
    """Learns each class as the next one."""

    def __init__(self, model, setup, folds, shift):
        super().__init__(model, setup, folds)
        self.shift = shift

    def training_step(self, batch, batch_idx):
        logits = self(batch.features, batch.lengths)[0]
        return nn.functional.cross_entropy(logits, batch.targets[0].roll(self.shift, 1))

    def on_train_epoch_start(self):
        pass

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.01)


class Bag(nn.Module):
    def __init__(self, width, classes):
        super().__init__()
        self.embedding, self.dropout = nn.Embedding(width, classes, 0, sparse=True), nn.Dropout(0.2)

    def forward(self, features, lengths):
        vectors = self.embedding(features)
        return (vectors + self.dropout(vectors)).sum((1, 2))


class Plain(NeuralModel, frozen=True):
    def body(self, layout, width, classes):
        return Bag(width, classes)


@pytest.fixture
def spy(monkeypatch):
    """This file's classes, as a notebook's."""
    for own in (Spy, Contrary):
        monkeypatch.setattr(sys.modules["__main__"], own.__name__, own, raising=False)
    EVENTS.clear()
    return "+callbacks.spy._target_=__main__.Spy"


@pytest.mark.parametrize("kind", ["vector", "sequence", "tokens", "plain"])
def test_the_two_loops_reach_the_same_weights(kind):
    def fits(*loop):
        shared = "model.mixup=0.2", "trainer.patience=2", "trainer.max_epochs=4"
        model, setup = toy_setup(*shared, *loop, kind=kind.replace("plain", "tokens"))
        assert setup.settings.loop == ("trainer" if loop else "stacked")
        return fit_folds(Plain() if kind == "plain" else model, setup, [FOLD, REFIT], "")

    for stacked, trained in zip(fits(), fits(TRAINER), strict=True):
        torch.testing.assert_close(trained.state, stacked.state, atol=1e-4, rtol=0)
        assert trained.choice == stacked.choice
        assert trained.curve == [pytest.approx(point, abs=1e-4) for point in stacked.curve]


def test_the_autoencoder_is_the_same_in_both_loops():
    small = "model=autoencoder_svm", "features=mfcc38", "model.autoencoder.code_units=8", "model.autoencoder.epochs=3"
    stacked, trained = (toy_fit(*small, *loop, kind="sequence") for loop in ([], [TRAINER]))
    assert stacked.reconstruction[-1] < stacked.reconstruction[0]
    assert trained.reconstruction == pytest.approx(stacked.reconstruction, rel=1e-5)


def test_a_notebook_s_callback_sees_real_batches_and_metrics_and_its_warning_is_shown(spy):
    model, setup = toy_setup(spy, "trainer.max_epochs=2")
    fold = replace(FOLD, validation=np.setdiff1d(FOLD.validation, np.arange(60, 80, 3)))
    with pytest.warns(UserWarning, match="the user's own") as heard:
        fit, _ = fit_folds(model, replace(setup, runtime=replace(setup.runtime, workers=2)), [fold, fold], "")
    *steps, logged = EVENTS[:17]
    assert [step["size"] for step in steps] == ([8] * 7 + [4]) * 2 and len(EVENTS) == 34
    uar = recall_score(setup.labels[fold.validation], fit.logits.argmax(1), average="macro")
    last = {"train/loss": fit.curve[-1]["train_loss"], "val/loss": fit.curve[-1]["validation_loss"], "val/uar": uar}
    assert logged == pytest.approx(last, abs=1e-5)
    assert {str(warning.message) for warning in heard} == {"the user's own"}


@pytest.mark.filterwarnings("ignore:the user's own")
@pytest.mark.parametrize("optimizer", ["optimizer=sgd", "optimizer._target_=torch.optim.SGD"])
def test_clipping_and_accumulation_bound_each_step_on_sparse_embeddings(spy, optimizer):
    limits = "+trainer.gradient_clip_val=0.01", "+trainer.accumulate_grad_batches=2", "trainer.max_epochs=1"
    toy_fit(spy, optimizer, "optimizer.lr=0.5", "model.l2=0", *limits, kind="tokens")
    assert [step["moved"] for step in EVENTS[:-1]] == pytest.approx([0, 0.005] * 4, abs=2e-4)


@pytest.mark.filterwarnings("ignore:the user's own")
def test_a_torch_optimizer_takes_its_arguments_and_one_cycle_peaks_at_the_rate(spy):
    choice = "optimizer=adamw", "optimizer.schedule=one_cycle", "optimizer.lr=0.02", "+optimizer.betas=[0.8,0.9]"
    assert toy_fit(spy, *choice, "model.l2=0", kind="tokens").curve[-1]["validation_score"] > 0.8
    rates = [step["lr"] for step in EVENTS[:-1]]
    assert (EVENTS[0]["kind"], list(EVENTS[0]["betas"])) == (torch.optim.AdamW, [0.8, 0.9])
    assert max(rates) == pytest.approx(0.02, rel=0.01) and rates[0] < 0.002 and rates[-1] < 1e-4


@pytest.mark.filterwarnings("ignore:the user's own")
@pytest.mark.parametrize("schedule", ["constant", "one_cycle"])
def test_the_rate_that_the_finder_suggests_holds_for_the_whole_schedule(spy, schedule):
    finder = "_target_=pytorch_lightning.callbacks.LearningRateFinder", "min_lr=1e-4", "num_training_steps=24"
    hopeless = "optimizer.lr=1e-9", f"optimizer.schedule={schedule}", "trainer.max_epochs=3"
    fit = toy_fit(spy, *hopeless, *(f"+callbacks.finder.{setting}" for setting in finder))
    rates = [step["lr"] for step in EVENTS[:-1]]
    assert len(rates) == 24 and min(rates[8:16]) > 1e-4 and [point["epoch"] for point in fit.curve] == [1, 2, 3]


def test_one_s_own_module_does_the_training(spy):
    fit = toy_fit("+lightning_module._target_=__main__.Contrary", "+lightning_module.shift=1")
    assert np.mean(fit.logits.argmax(1) == (FOLD.validation + 1) % 3) > 0.85


@pytest.mark.parametrize(
    "argument", ["precision=bf16-mixed", "precision=64-true", "limit_val_batches=1", "check_val_every_n_epoch=4"]
)
def test_any_trainer_argument_still_gives_float32_weights_and_all_the_validation_logits(argument):
    fit = toy_fit(f"+trainer.{argument}", "optimizer.lr=0.02", "trainer.max_epochs=3")
    assert {tensor.dtype for tensor in fit.state.values()} == {torch.float32}
    assert np.mean(fit.logits.argmax(1) == FOLD.validation % 3) > 0.85 and fit.choice == {"epoch": 3}


def test_weight_averaging_leaves_the_vocabulary_alone():
    averaged, plain = (
        toy_fit("trainer.max_epochs=1", *callback, kind="tokens").state
        for callback in (["+callbacks.ema._target_=pytorch_lightning.callbacks.EMAWeightAveraging"], [])
    )
    assert averaged["preprocessor.tokens"].equal(plain["preprocessor.tokens"])
    assert not averaged["body.output.kernel"].allclose(plain["body.output.kernel"], atol=1e-3)


def test_everything_together_from_the_command_line_and_early_stopping_feeds_the_refit(tmp_path):
    stopping = "callbacks=default", "callbacks.early_stopping.patience=2", "callbacks.early_stopping.min_delta=1"
    rest = "+trainer.gradient_clip_val=1", "optimizer=adamw", "optimizer.schedule=one_cycle", "logger=tensorboard"
    train(tmp_path, *stopping, *rest, "trainer.max_epochs=9", "trainer.members=1", "split=cv", "split.folds=2")
    events = {folder.name: EventAccumulator(str(folder)).Reload() for folder in (tmp_path / "lightning").iterdir()}
    assert {name: len(own.Scalars("train/loss")) for name, own in events.items()} == dict.fromkeys(
        ["fit_1", "fit_2", "refit_1"], 3
    )
    assert {"val/loss", "val/uar"} <= set(events["fit_2"].Tags()["scalars"])
    assert sorted(path.parts[-3] for path in tmp_path.rglob("*.ckpt")) == sorted(events)


DDP_SCRIPT = """
import json, sys, pytorch_lightning
from emotune.cli.main import run
print("started", flush=True)
class Note(pytorch_lightning.Callback):
    def on_train_end(self, trainer, module):
        total = float(sum(weights.sum() for weights in module.parameters()))
        open(f"rank{trainer.global_rank}.json", "w").write(json.dumps([trainer.world_size, trainer.global_step, total]))
run("train", [*sys.argv[1:], "+callbacks.note._target_=__main__.Note", "output_dir=run"])
"""


def test_two_processes_share_the_batches_and_give_one_run_from_a_script_that_runs_once(tmp_path):
    (tmp_path / "script.py").write_text(DDP_SCRIPT)
    quick = "trainer.max_epochs=2", "trainer.members=2", "split=holdout", "augment=[]", "logger=tensorboard"
    command = [sys.executable, "script.py", *quick, "+trainer.devices=2", "+trainer.strategy=ddp_spawn"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True, timeout=200).count("started") == 1
    first, second = (json.loads((tmp_path / f"rank{rank}.json").read_text()) for rank in range(2))
    assert first == second and first[0] == 2
    assert (tmp_path / "run/metrics.json").exists() and len(list(tmp_path.rglob("events.*"))) == 2


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ("+trainer.gradient_clip_value=1", "Did you mean gradient_clip_val?"),
        ("+trainer.limit_test_batches=1", "no effect"),
        ("+trainer.strategy=fsdp", "ddp"),
        ("callbacks=early_stopping +callbacks.early_stopping.patients=1", "Did you mean patience?"),
        ("+callbacks.x._target_=pytorch_lightning.callbacks.EarlyStopping", "monitor"),
        ("+callbacks.x._target_=torch.nn.ReLU", "not a subclass"),
        ("+callbacks.x._target_=pytorch_lightning.callbacks.BatchSizeFinder", "data.batch_size"),
        ("+callbacks.x.patience=1", "+callbacks.x._target_="),
        ("optimizer=adamw +optimizer.weight_decays=1", "Did you mean weight_decay?"),
        ("model=svm callbacks=early_stopping", "callbacks would have no effect"),
        ("model=linear logger=tensorboard +trainer.precision=16", "trainer.precision, logger would have no effect"),
        ("model=autoencoder_svm features=mfcc38 optimizer=adamw", "would have no effect"),
    ],
)
def test_what_cannot_take_effect_is_refused_before_any_work(overrides, words):
    with pytest.raises(UserError, match=re.escape(words)):
        experiment(*overrides.split())


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ("callbacks=early_stopping callbacks.early_stopping.monitor=val_loss", "val/uar"),
        ("+trainer.precision=17", "Precision"),
        ("optimizer=sgd optimizer.lr=1e30 +trainer.devices=1", "diverged"),
    ],
)
def test_lightning_s_refusals_come_in_plain_words(overrides, words):
    with pytest.raises(UserError, match=words):
        toy_fit(*overrides.split())


def test_finished_fits_outlast_an_interruption(tmp_path):
    options = {"checkpoints": Cache(tmp_path / "cache")}
    first, again = (
        toy_fit("callbacks=model_checkpoint", "trainer.max_epochs=1", loggers=Loggers(tmp_path / name), **options)
        for name in ("first", "again")
    )
    torch.testing.assert_close(again.state, first.state)
    assert (tmp_path / "first").exists() and not (tmp_path / "again").exists()


@pytest.mark.parametrize("loop", [[], ["+trainer.deterministic=true"]])
def test_a_fit_leaves_the_process_as_it_was(loop):
    def state():
        return (
            *(torch.get_rng_state().tolist(), torch.get_num_threads(), (torch.tensor(1e-30) * 1e-10).item()),
            *(torch.are_deterministic_algorithms_enabled(), list(warnings.filters), dict(os.environ)),
            [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
            {name: own.level for name, own in logging.root.manager.loggerDict.items() if getattr(own, "level", 0)},
        )

    toy_fit(TRAINER, "trainer.max_epochs=1")  # for the loggers that imports make
    torch.manual_seed(5)
    before = state()
    toy_fit(*loop, "trainer.max_epochs=1")
    assert state() == before


def test_the_stacked_loop_imports_neither_lightning_nor_torch_s_compiler():
    code = "import sys, toy; toy.toy_fit(); print({'pytorch_lightning', 'torch._dynamo'} & {*sys.modules})"
    folder = os.path.dirname(sys.modules["toy"].__file__)  # noqa: PTH120
    assert subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True).strip() == "set()"
