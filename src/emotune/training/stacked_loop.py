"""The lean loop: several folds in one step, with no Trainer.

Members share each step but nothing else: each has its own batches, optimizer state, dropout and stopping.
"""

from collections.abc import Sequence

import numpy as np
import torch

from emotune.models.model import NeuralModel
from emotune.training.batches import Batch, Batches
from emotune.training.checkpoint import Checkpoint
from emotune.training.history import History
from emotune.training.learner import Learner
from emotune.training.rule_optimizer import RuleOptimizer
from emotune.training.setup import Fit, Pruner, TrainingFold, TrainingSetup


def fit_stack(
    model: NeuralModel, setup: TrainingSetup, folds: Sequence[TrainingFold], pruner: Pruner | None
) -> list[Fit]:
    settings, on_gpu = setup.settings, setup.settings.trainer.accelerator == "gpu"
    learner = Learner(model, setup, folds).to("cuda" if on_gpu else "cpu")
    learner.fuse(not on_gpu)
    optimizer = RuleOptimizer(learner.trainable(), settings.optimizer, dict.fromkeys(learner.penalised(), model.l2))
    (group,) = optimizer.param_groups
    batches, history = Batches(model, setup, folds), History(learner)
    checkpoint = Checkpoint(history, optimizer)
    checkpoint.restore()
    while (running := history.running).any():
        epoch = history.epochs_done
        learner.begin_epoch(epoch)
        group["lr"] = settings.optimizer.lr * settings.optimizer.decay(epoch, settings.trainer.max_epochs)
        steps = batches.training(epoch, running)
        for step, active in enumerate(steps.rows[:, :, 0] >= 0):
            batch = Batch(*(part.cuda() for part in steps[step])) if on_gpu else steps[step]
            gradients = torch.autograd.grad(learner.losses(batch), group["params"], batch.weights, allow_unused=True)
            optimizer.update(group, gradients, active)
        history.epochs_done += 1
        _end_epoch(history, np.flatnonzero(running).tolist(), pruner)
        checkpoint.save_if_due()
    return history.finished()


def _end_epoch(history: History, members: list[int], pruner: Pruner | None) -> None:
    epoch, learner, loggers = history.epochs_done, history.learner, history.setup.runtime.loggers
    if pruner and epoch not in pruner.steps and not history.patience and history.running[members].all():
        # A search validates only where it may prune.
        history.require_finite([own["train/loss"] for own in learner.training_metrics(members, with_score=False)])
        return
    for member, *results in zip(members, learner.training_metrics(members), history.validate(members), strict=True):
        metrics = history.record(member, *results)  # type: ignore[arg-type]
        if loggers:
            loggers.log(history.folds[member].name, {"epoch": epoch} | metrics)
    if pruner and epoch in pruner.steps and history.running.any():
        pruner.judge(epoch, [fit.logits for fit in history.fits])
