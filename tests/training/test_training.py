from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import experiment
from sklearn.metrics import log_loss
from toy import FOLD, toy_fit, toy_setup

from emotune.cache import Cache
from emotune.features.examples import Examples
from emotune.models.layers import ACTIVATIONS, INITIALISERS
from emotune.tasks.losses import LOSSES
from emotune.training.batches import Batches
from emotune.training.fitting import fit_together, training_fold
from emotune.training.rule_optimizer import RuleOptimizer
from emotune.training.setup import Pruner, TrainingFold

OPTIMIZERS = ["adam", "rmsprop", "ftrl", "sgd", "adadelta", "adagrad"]


def reference(name, w, gradients, rates):
    stock = {
        "sgd": torch.optim.SGD,
        "adadelta": lambda p: torch.optim.Adadelta(p, rho=0.95, eps=1e-7),
        "adagrad": lambda p: torch.optim.Adagrad(p, initial_accumulator_value=0.1, eps=1e-7),
    }
    w, m, v = w.double(), 0, 0
    n, z, proximal = 1e-6, 0, 0
    optimizer = stock[name]([w]) if name in stock else None
    for step, (gradient, lr) in enumerate(zip(gradients, rates, strict=True), 1):
        w.grad = g = gradient + 2 * 0.01 * w
        if optimizer:
            optimizer.param_groups[0]["lr"] = lr
            optimizer.step()
        elif name == "rmsprop":  # these two have epsilon where Keras has it
            v = 0.9 * v + 0.1 * g**2
            w = w - lr * g / (v + 1e-7) ** 0.5
        elif name == "adam":
            m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
            w = w - lr * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step) * m / (v**0.5 + 1e-7)
        else:  # McMahan et al.: the minimum of all gradients so far plus a proximal term around each earlier weight
            n = n + g**2
            sigma = n**0.5 / lr - proximal
            z, proximal = z + g - sigma * w, proximal + sigma
            w = -z / proximal
    return w.float()


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optimizers_match_their_references_while_a_member_sits_out(name, compiled):
    torch.manual_seed(0)
    scale = torch.tensor([1] * 6 + [1e-6 if name == "adam" else 1])  # where epsilon counts
    start, gradients = torch.randn(2, 7) * scale, torch.randn(6, 2, 7) * scale
    weight, active = start.clone(), np.array([[True, step % 2 == 0] for step in range(6)])
    optimizer = RuleOptimizer(
        [weight], experiment(f"optimizer={name}").training.optimizer, {weight: 0.01}, (), compiled
    )
    (group,), rates = optimizer.param_groups, np.linspace(0.05, 0.01, 6)
    for gradient, now, group["lr"] in zip(gradients, active, rates, strict=True):
        optimizer.update(group, [gradient], now)
    for member, own in enumerate(active.T):
        expected = reference(name, start[member], gradients[own, member], rates[own])
        torch.testing.assert_close(weight[member], expected, atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize("schedule", ["constant", "cosine"])
def test_ftrl_learns(schedule):
    fit = toy_fit("optimizer=ftrl", "optimizer.lr=0.02", f"optimizer.schedule={schedule}")
    assert fit.curve[-1]["validation_score"] > 0.85


def test_losses_against_values_worked_by_hand():
    logits, target = torch.tensor([0.7, 0.2, 0.1]).log(), torch.tensor([1.0, 0, 0])
    expected = {
        "categorical_crossentropy": -np.log(0.7),
        "binary_crossentropy": log_loss([1, 0, 0], [0.7 / 1.7, 0.2 / 1.2, 0.1 / 1.1]),
        "hinge": (0.3 + 1.2 + 1.1) / 3,
        "mae": (0.3 + 0.2 + 0.1) / 3,
    }
    assert {name: float(loss(logits, target)) for name, loss in LOSSES.items()} == pytest.approx(expected)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("loss", LOSSES)
def test_every_loss_learns(loss, classes):
    assert toy_fit(f"model.loss={loss}", "optimizer.lr=0.01", classes=classes).curve[-1]["validation_score"] > 0.85


def test_every_value_of_table_three_has_its_own_effect():
    changes = [
        *(f"model.activation={name}" for name in ACTIVATIONS),
        *(f"model.init={name}" for name in INITIALISERS if name != "glorot_uniform"),
        *(f"optimizer={name}" for name in OPTIMIZERS[1:]),
        *("model.dropout=0.1", "model.l2=0.000001", "model.cnn_filters=2", "model.dense_units=5"),
        *("data.batch_size=64", "optimizer.lr=0.1"),
    ]
    assert len({toy_fit(change, "trainer.max_epochs=1").logits.tobytes() for change in changes}) == len(changes)


@pytest.mark.parametrize("kind", ["vector", "sequence", "tokens"])
def test_stacked_folds_of_unequal_size_match_folds_trained_alone(kind):
    model, setup = toy_setup("trainer.patience=1", "trainer.max_epochs=14", "optimizer.lr=0.02", kind=kind)
    sizes = (67, 20), (21, 9), (40, 14)
    folds = [TrainingFold(np.arange(size), np.arange(70, 70 + held), size) for size, held in sizes]
    folds.append(TrainingFold(np.arange(33), np.arange(0), 5, {"epoch": 2}))
    stacked = fit_together(model, setup, folds, None)
    assert len({len(result.curve) for result in stacked}) > 1
    for fold, together in zip(folds, stacked, strict=True):
        (alone,) = fit_together(model, setup, [fold], None)
        assert (alone.choice, len(alone.curve)) == (together.choice, len(together.curve))
        np.testing.assert_allclose(together.logits, alone.logits, atol=2e-3)
        torch.testing.assert_close(
            together.state["body.second.recurrent"], alone.state["body.second.recurrent"], atol=2e-3, rtol=0
        )


def test_an_epoch_takes_all_the_windows_of_one_version_of_each_clip():
    model, setup = toy_setup("model.mixup=0.2")
    windows = {(0, 0): 2, (0, 1): 1, (0, 2): 3, (1, 0): 1, (2, 0): 1, (2, 2): 2, (3, 0): 1, (3, 1): 1}
    item, version = np.repeat(list(windows), list(windows.values()), 0).T
    examples = Examples.pack(setup.examples.layout, [np.zeros((1, 9), "f")] * len(item), list(item), list(version))
    batches = Batches(model, replace(setup, examples=examples), [TrainingFold(np.arange(3), np.array([3]), 0)])
    seen = set()
    for epoch in range(30):
        rows = torch.cat([batch.rows[0] for batch in batches.training(epoch, np.ones(1, bool))]).numpy()
        drawn = set(zip(item[rows], version[rows], strict=True))
        assert sorted(clip for clip, _ in drawn) == [0, 1, 2]
        assert len(set(rows)) == len(rows) == sum(windows[pair] for pair in drawn)
        seen |= drawn
    assert seen == {pair for pair in windows if pair[0] < 3}


def test_class_weights_rescue_a_rare_class():
    def share_of_rare(balance):
        model, setup = toy_setup(f"trainer.balance={balance}", "model.label_smoothing=0", classes=2, count=400)
        noise = replace(setup.examples, values=np.random.default_rng(1).normal(size=(400, 9)).astype(np.float32))
        setup = replace(setup, examples=noise, labels=(np.arange(400) % 10 == 0).astype(int))
        (fit,) = fit_together(model, setup, [TrainingFold(np.arange(300), np.arange(300, 400), 0)], None)
        return fit.logits.argmax(1).mean()

    assert share_of_rare(0) == 0 and share_of_rare(1) > 0.15


def test_train_size_takes_its_share_of_each_class():
    _, setup = toy_setup("data.train_size=0.6")
    assert np.bincount(setup.labels[training_fold(setup, FOLD.train, FOLD.validation, [0]).train]).tolist() == [12] * 3


def test_an_interrupted_fit_resumes_to_the_same_result(tmp_path, capsys):
    def interrupt(epoch, logits):
        raise InterruptedError

    model, setup = toy_setup("trainer.checkpoint_seconds=0", checkpoints=Cache(tmp_path))
    with pytest.raises(InterruptedError):
        fit_together(model, setup, [FOLD], Pruner(frozenset({4}), interrupt))
    np.testing.assert_array_equal(fit_together(model, setup, [FOLD], None)[0].logits, toy_fit().logits)
    assert "after epoch 3" in capsys.readouterr().err


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("kind", ["vector", "sequence", "tokens"])
def test_the_gpu_trains_as_the_cpu_does(kind):
    folds = [FOLD, TrainingFold(np.arange(35), np.arange(60, 80), 2)]
    cpu = fit_together(*toy_setup(kind=kind), folds, None)
    for loop in ([], ["+trainer.devices=1"]):
        gpu = fit_together(*toy_setup("trainer=gpu", *loop, kind=kind), folds, None)
        for here, there in zip(cpu, gpu, strict=True):
            np.testing.assert_allclose(there.logits, here.logits, atol=2e-2)
