from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import experiment, toy_setup
from sklearn.metrics import log_loss

from emotune.cache import Cache
from emotune.models.layers import ACTIVATIONS, INITIALISERS
from emotune.tasks.losses import LOSSES
from emotune.training.fitting import fit_together, training_fold
from emotune.training.setup import Pruner, TrainingFold
from emotune.training.stepper import Stepper

JOB = TrainingFold(np.arange(60), np.arange(60, 90), 1)
OPTIMIZERS = ["adam", "rmsprop", "ftrl", "sgd", "adadelta", "adagrad"]


def fit(*overrides, classes=3, optimizer="adam"):
    return fit_together(*toy_setup("vector", classes, 90, optimizer, *overrides), [JOB], None)[0]


def reference(name, w, gradients, lr):
    stock = {
        "sgd": lambda p: torch.optim.SGD(p, lr),
        "adam": lambda p: torch.optim.Adam(p, lr, eps=1e-7),
        "rmsprop": lambda p: torch.optim.RMSprop(p, lr, alpha=0.9, eps=1e-7),
        "adadelta": lambda p: torch.optim.Adadelta(p, lr, rho=0.95, eps=1e-7),
        "adagrad": lambda p: torch.optim.Adagrad(p, lr, initial_accumulator_value=0.1, eps=1e-7),
    }
    w, n, z = w.double(), 0.1, 0
    optimizer = stock[name]([w]) if name in stock else None
    for gradient in gradients:
        w.grad = g = gradient + 2 * 0.01 * w
        if optimizer:
            optimizer.step()
        else:  # Keras's formula for Ftrl
            z, n = z + g - ((n + g**2) ** 0.5 - n**0.5) * w / lr, n + g**2
            w = -z / (n**0.5 / lr)
    return w.float()


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optimizers_match_their_references_while_a_member_sits_out(name, compiled):
    torch.manual_seed(0)
    layer, gradients = torch.nn.Linear(7, 2, bias=False), torch.randn(6, 2, 7)
    start, active = layer.weight.detach().clone(), np.array([[True, step % 2 == 0] for step in range(6)])
    stepper = Stepper(layer, 2, experiment(f"optimizer={name}").training.optimizer, 0.01, compiled)
    for gradient, now in zip(gradients, active, strict=True):
        stepper.step([gradient], now, 0.05)
    for member in range(2):
        expected = reference(name, start[member], gradients[active[:, member], member], 0.05)
        torch.testing.assert_close(layer.weight.data[member], expected, atol=2e-5, rtol=1e-4)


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
    assert fit(f"model.loss={loss}", "optimizer.lr=0.01", classes=classes).curve[-1]["validation_score"] > 0.85


def test_every_value_of_table_three_has_its_own_effect():
    changes = [f"model.activation={name}" for name in ACTIVATIONS] + [
        f"model.init={name}" for name in INITIALISERS if name != "glorot_uniform"
    ]
    changes += [
        "model.dropout=0.1",
        "model.l2=0.000001",
        "model.cnn_filters=2",
        "model.dense_units=5",
        "data.batch_size=64",
        "optimizer.lr=0.1",
    ]
    results = [fit(change, "trainer.max_epochs=1") for change in changes] + [
        fit("trainer.max_epochs=1", optimizer=name) for name in OPTIMIZERS[1:]
    ]
    assert len({result.logits.tobytes() for result in results}) == len(results)


@pytest.mark.parametrize("kind", ["vector", "sequence", "tokens"])
def test_stacked_folds_of_unequal_size_match_folds_trained_alone(kind):
    model, setup = toy_setup(kind, 3, 90, "adam", "trainer.patience=1", "trainer.max_epochs=14", "optimizer.lr=0.02")
    folds = [
        TrainingFold(np.arange(size), np.arange(70, 70 + held), size) for size, held in ((67, 20), (21, 9), (40, 14))
    ]
    folds.append(TrainingFold(np.arange(33), np.arange(0), 5, stop=2))
    stacked = fit_together(model, setup, folds, None)
    assert len({len(result.curve) for result in stacked}) > 1
    for fold, together in zip(folds, stacked, strict=True):
        (alone,) = fit_together(model, setup, [fold], None)
        assert (alone.stop, len(alone.curve)) == (together.stop, len(together.curve))
        np.testing.assert_allclose(together.logits, alone.logits, atol=2e-3)
        torch.testing.assert_close(
            together.state["body.second.recurrent"], alone.state["body.second.recurrent"], atol=2e-3, rtol=0
        )


def test_class_weights_rescue_a_rare_class():
    def share_of_rare(balance):
        model, setup = toy_setup("vector", 2, 400, "adam", f"trainer.balance={balance}", "model.label_smoothing=0")
        noise = replace(setup.examples, values=np.random.default_rng(1).normal(size=(400, 9)).astype(np.float32))
        setup = replace(setup, examples=noise, labels=(np.arange(400) % 10 == 0).astype(int))
        return (
            fit_together(model, setup, [TrainingFold(np.arange(300), np.arange(300, 400), 0)], None)[0]
            .logits.argmax(1)
            .mean()
        )

    assert share_of_rare(0) == 0 and share_of_rare(1) > 0.15


def test_train_size_takes_its_share_of_each_class():
    _, setup = toy_setup("vector", 3, 90, "adam", "data.train_size=0.6")
    assert np.bincount(setup.labels[training_fold(setup, JOB.train, JOB.validation, [0]).train]).tolist() == [
        12,
        12,
        12,
    ]


def test_an_interrupted_fit_resumes_to_the_same_result(tmp_path, capsys):
    def interrupt(epoch, logits):
        raise InterruptedError

    model, setup = toy_setup("vector", 3, 90, "adam", "trainer.checkpoint_seconds=0")
    (whole,) = fit_together(model, setup, [JOB], None)
    setup = replace(setup, checkpoints=Cache(tmp_path))
    with pytest.raises(InterruptedError):
        fit_together(model, setup, [JOB], Pruner(frozenset({4}), interrupt))
    np.testing.assert_array_equal(fit_together(model, setup, [JOB], None)[0].logits, whole.logits)
    assert "after epoch 3" in capsys.readouterr().err


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("kind", ["vector", "sequence", "tokens"])
def test_the_gpu_trains_as_the_cpu_does(kind):
    folds = [JOB, TrainingFold(np.arange(35), np.arange(60, 80), 2)]
    cpu, gpu = (
        fit_together(*toy_setup(kind, 3, 90, "adam", f"trainer.accelerator={name}"), folds, None)
        for name in ("cpu", "gpu")
    )
    for here, there in zip(cpu, gpu, strict=True):
        np.testing.assert_allclose(there.logits, here.logits, atol=2e-2)
