"""Fitting directly solved models along a path of regularisation strengths."""

import warnings
from collections.abc import Sequence

import numpy as np
import torch
from sklearn import config_context

from emotune.errors import UserError
from emotune.models.model import SolvedModel
from emotune.models.network import Network, score_items
from emotune.models.pooled import design_matrix, with_blank_rows
from emotune.training.job import Fit, Job, Problem, Referee


def fit_solved(model: SolvedModel, problem: Problem, jobs: Sequence[Job], referee: Referee | None) -> list[Fit]:
    return [_fit(model, problem, job) for job in jobs]


def _fit(model: SolvedModel, problem: Problem, job: Job) -> Fit:
    examples = problem.examples
    rows = examples.rows_of(job.train, training=True)
    labels = problem.labels[examples.item[rows]]
    if not len(rows):
        raise UserError("A training fold has no transcript. Add more, or choose a model that reads only speech.")
    front = model.front(examples.layout)
    front.fit(examples, rows)
    matrix, fixed = design_matrix(front, examples, rows)
    if len(absent := np.setdiff1d(np.arange(problem.classes), labels)):  # no clip of theirs has a transcript
        matrix, labels = with_blank_rows(matrix, len(absent)), np.concatenate([labels, absent])
    cs = [job.stop] if job.stop else model.candidates(examples.layout)
    # A weak end of the path may not converge; validation judges it. Settings and features were checked long before.
    with warnings.catch_warnings(action="ignore"), config_context(assume_finite=True, skip_parameter_validation=True):
        path = model.solve(matrix, labels, problem.class_weights(labels)[labels], problem.classes, cs)
    network = Network(model, examples.layout, len(cs) * problem.classes, front)
    network.take(network.state_dict() | {f"body.{name}": value for name, value in (path | fixed).items()})
    if not len(job.validation):
        return Fit(network.member(0), cs[0])
    shown = job.train[:: 1 + len(job.train) // 500]  # a sample is enough to draw the training curve
    logits, on_training = (
        np.hsplit(score_items(network, examples, [items])[0], len(cs)) for items in (job.validation, shown)
    )
    curve = [
        {
            "c": c,
            "train_score": problem.score(shown, on_training[place]),
            "validation_score": problem.score(job.validation, logits[place]),
            "validation_loss": _tempered_loss(problem, job, logits[place]),
        }
        for place, c in enumerate(cs)
    ]
    best = int(np.argmin([point["validation_loss"] for point in curve]))
    return Fit(stop=cs[best], logits=logits[best], curve=curve)  # no state: a refit with this C is what gets used


def _tempered_loss(problem: Problem, job: Job, logits: np.ndarray) -> float:
    """Cross-entropy at the best temperature. On a few speakers it ranks values of C more steadily than UAR does."""
    labels = problem.labels[job.validation]
    scaled = torch.from_numpy(logits / (logits.std() + 1e-12))[None] * torch.logspace(-1, 1.3, 40)[:, None, None]
    losses = -scaled.log_softmax(2).numpy()[:, np.arange(len(labels)), labels]
    return float(np.average(losses, 1, problem.class_weights(labels)[labels]).min())
