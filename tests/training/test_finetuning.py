import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import RATE, emotune, experiment, manifest, probabilities, read_rows, train

from emotune.cache import Cache
from emotune.features.architecture import layer_weights
from emotune.features.examples import Examples
from emotune.models.network import Network, score_items
from emotune.tasks.classification import Classification
from emotune.tasks.ratings import Ratings
from emotune.training.finetuning import FinetuneModule
from emotune.training.fitting import fit_folds
from emotune.training.setup import Runtime, TrainingFold, TrainingSetup

ITEMS = np.arange(96)
FOLD = TrainingFold(ITEMS[:64], ITEMS[64:], 0)
TEXTS = [f"{'ab'[n % 2]} {'cd'[n // 2 % 2]} {'xyz'[n % 3]}" for n in ITEMS]
LABELS = ITEMS % 2


@pytest.fixture
def toy(tiny_encoders):
    def made(*overrides, labels=LABELS, task=None, **runtime):
        encoder = f"features.weights.name='{tiny_encoders}/text'", "features.layers=[2,3]"
        usual = "model=finetune", "features=text_encoder", "features.weights.precision=float32", "data.batch_size=16"
        (branch,) = experiment(*usual, *encoder, *overrides).branches
        states = branch.inputs.features
        examples = Examples.pack(states.layout(), states.compute(TEXTS, RATE), ITEMS)
        task = task or Classification(("same", "other"))
        return branch.model, TrainingSetup(examples, labels, task, branch.training, Runtime(workers=1, **runtime))

    return made


def fitted(model, setup):
    return fit_folds(model, setup, [FOLD], "")[0]


@pytest.mark.parametrize(
    "choice",
    [
        "model.lora_rank=null",
        "model.lora_rank=4",
        pytest.param("trainer=gpu", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")),
    ],
)
def test_the_layers_learn_and_their_state_stands_alone(toy, choice):
    if choice.endswith("=4"):
        pytest.importorskip("peft")
    fixed_head = choice, "model.head_lr=1e-12", "model.probe_c=0.1", "trainer.max_epochs=3"
    model, setup = toy(*fixed_head, "optimizer.lr=0.01")
    fit, frozen = fitted(model, setup), fitted(*toy(*fixed_head, "optimizer.lr=1e-12"))
    assert fit.curve[-1]["validation_loss"] < 0.95 * frozen.curve[-1]["validation_loss"]
    restored = Network.restored(model, setup.examples.layout, 2, fit.state)
    np.testing.assert_allclose(score_items(restored, setup.examples, [FOLD.validation])[0], fit.logits, atol=0.1)
    change = fit.state["body.layers.0.expand.weight"] - layer_weights(model.encoder, 1)["expand.weight"]
    assert (torch.linalg.matrix_rank(change, rtol=1e-4) == 4) == bool(model.lora_rank)


def test_the_head_starts_solved_and_each_layer_has_its_rate(toy):
    still = "optimizer.lr=1e-12", "model.head_lr=2e-12", "model.layer_decay=0.5", "trainer.max_epochs=1"
    model, setup = toy(*still)
    assert (fitted(model, setup).logits.argmax(1) == LABELS[FOLD.validation]).all()
    module = FinetuneModule(model, setup, [FOLD])
    rates = {weights: group["lr"] for group in module.parameter_groups() for weights in group["params"]}
    parts = (*(layer.query for layer in module.body.layers), module.body.head)
    assert [rates[part.weight] for part in parts] == [5e-13, 1e-12, 2e-12] and len(rates) == len(module.trainable())


def test_it_estimates_ratings_with_gaps_and_the_shipped_callbacks_watch_their_headline(toy):
    ratings = np.stack([1.0 + 4 * (ITEMS % 2), np.where(ITEMS % 5, ITEMS % 3, np.nan)], 1)
    fit = fitted(*toy("callbacks=early_stopping", labels=ratings, task=Ratings.of(["a", "b"], ratings)))
    for column, truth in enumerate((ITEMS % 2, ITEMS % 3)):
        assert np.corrcoef(fit.logits[:, column], truth[FOLD.validation])[0, 1] > 0.9


def test_held_out_labels_do_not_reach_the_weights(toy):
    flipped = np.where(np.isin(ITEMS, FOLD.train), LABELS, 1 - LABELS)
    torch.testing.assert_close(fitted(*toy()).state, fitted(*toy(labels=flipped)).state, atol=0, rtol=0)


@pytest.mark.parametrize("is_damaged", [False, True])
def test_an_interrupted_fit_continues_to_the_same_weights(toy, tmp_path, monkeypatch, is_damaged):
    settings = "trainer.max_epochs=3", "trainer.checkpoint_seconds=0", "trainer.patience=3", "model.frame_dropout=0.3"
    model, setup = toy(*settings, checkpoints=Cache(tmp_path))
    whole, steps, step = fitted(model, replace(setup, runtime=Runtime(workers=1))), [], FinetuneModule.training_step

    def counted(module, *arguments):
        steps.append(module.current_epoch)
        if len(steps) == 10:
            raise KeyboardInterrupt
        return step(module, *arguments)

    monkeypatch.setattr(FinetuneModule, "training_step", counted)
    with pytest.raises(KeyboardInterrupt):
        fitted(model, setup)
    (checkpoint,) = tmp_path.rglob("*.ckpt")
    if is_damaged:
        checkpoint.write_bytes(checkpoint.read_bytes()[:-5000])
    resumed = fitted(model, setup)
    assert sorted(set(steps[10:])) == ([0, 1, 2] if is_damaged else [2]) and not checkpoint.exists()
    torch.testing.assert_close(resumed.state, whole.state, atol=0, rtol=0)
    assert (resumed.curve, resumed.choice) == (whole.curve, whole.choice)


def test_a_moved_model_predicts_what_was_evaluated_without_its_encoder(tmp_path, tiny_encoders, demo):
    encoder = shutil.copytree(tiny_encoders / "speech", tmp_path / "encoder")
    chosen = "model=finetune", "features=wav2vec2", f"features.weights.name={encoder}", "features.layers=[2,3]"
    quick = "trainer.max_epochs=1", "trainer.members=1"
    metrics = train(tmp_path / "run", *manifest(tmp_path / "m.csv", demo[::5]), *chosen, *quick)
    assert metrics["run"]["loop"] == "trainer"
    shutil.rmtree(encoder)
    moved, evaluated = (tmp_path / "run/model").rename(tmp_path / "moved"), read_rows(tmp_path / "run/predictions.csv")
    emotune("predict", f"model={moved}", f"input={evaluated[1]['path']}", f"output={tmp_path}/one.csv")
    np.testing.assert_allclose(probabilities(read_rows(tmp_path / "one.csv")), probabilities(evaluated[1:2]), atol=1e-4)
    emotune("export", f"model={moved}", "input=audio")  # which checks itself against prediction
