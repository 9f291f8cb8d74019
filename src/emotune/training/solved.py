"""Fitting directly solved models along a path of regularisation strengths."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from emotune.errors import UserError
from emotune.features.examples import Examples
from emotune.models.model import SolvedModel, State
from emotune.models.network import Network, score_items
from emotune.models.pooled import design_matrix, with_blank_rows
from emotune.training.setup import Fit, Pruner, TrainingFold, TrainingSetup


def fit_solved(
    model: SolvedModel, setup: TrainingSetup, folds: Sequence[TrainingFold], pruner: Pruner | None
) -> list[Fit]:
    return [_fit(model, setup, fold) for fold in folds]


def training_rows(model: SolvedModel, examples: Examples, items: np.ndarray, seed: int) -> np.ndarray:
    """Every row of the items themselves, and their copies' up to the model's budget, or half as many again."""
    rows = examples.rows_of(items, training=True)
    if len(rows) <= (budget := model.row_budget(examples.layout)):
        return rows
    copies = np.random.default_rng(seed).permutation(rows[examples.version[rows] > 0])
    own = len(rows) - len(copies)
    return np.setdiff1d(rows, copies[int(max(budget - own, min(own / 2, 4 * budget - own), 0)) :])


def _fit(model: SolvedModel, setup: TrainingSetup, fold: TrainingFold) -> Fit:
    from sklearn import config_context
    from sklearn.exceptions import ConvergenceWarning

    examples = setup.examples
    rows = training_rows(model, examples, fold.train, fold.seed)
    targets = setup.targets(trained := examples.item[rows])
    if not len(rows):
        raise UserError("A training fold has no transcript. Add more, or choose a model that reads only speech.")
    preprocessor = model.preprocessor(examples.layout)
    preprocessor.fit(examples, rows)
    matrix, fixed = design_matrix(preprocessor, examples, rows)
    if len(absent := setup.task.missing(setup.labels[trained])):  # no clip of theirs has a transcript
        matrix = with_blank_rows(matrix, len(absent))
        targets = np.concatenate([targets, setup.task.targets(absent)])
    cs = [fold.choice["c"]] if fold.choice else model.candidates(examples.layout)
    # A weak end of the path may not converge; validation judges it. Settings and features were checked long before.
    with (
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        config_context(assume_finite=True, skip_parameter_validation=True),
    ):
        path = _solved(model, setup, matrix, targets, setup.training_weights(trained, absent), cs)
    network = Network(model, examples.layout, len(cs) * setup.task.outputs, preprocessor)
    network.take(network.state_dict() | {f"body.{name}": value for name, value in (path | fixed).items()})
    if not len(fold.validation):
        return Fit(network.member(0), {"c": cs[0]})
    logits, on_training = (
        np.hsplit(score_items(network, examples, [items])[0], len(cs)) for items in (fold.validation, shown_items(fold))
    )
    return chosen_on_validation(setup, fold, cs, logits, on_training)


def _solved(
    model: SolvedModel, setup: TrainingSetup, matrix: Any, targets: np.ndarray, weights: np.ndarray, cs: Sequence[float]
) -> State:
    if not setup.task.chooses:
        return model.regress(matrix, targets, weights, cs)
    # An item whose votes are split counts once for each class, with that class's share of its weight.
    rows, labels = np.nonzero(targets)
    repeated = matrix if len(rows) == len(targets) else matrix[rows]
    return model.solve(repeated, labels, weights[rows] * targets[rows, labels], setup.task.outputs, cs)


def shown_items(fold: TrainingFold) -> np.ndarray:
    """A sample is enough to draw the training curve."""
    return fold.train[:: 1 + len(fold.train) // 500]


def chosen_on_validation(
    setup: TrainingSetup,
    fold: TrainingFold,
    cs: Sequence[float],
    logits: Sequence[np.ndarray],
    on_training: Sequence[np.ndarray],
) -> Fit:
    """From each C's logits for the validation items and for `shown_items`."""
    curve = [
        {
            "c": c,
            "train_score": setup.score(shown_items(fold), on_training[place]),
            "validation_score": setup.score(fold.validation, logits[place]),
            "validation_loss": setup.task.tempered_loss(
                setup.labels[fold.validation], logits[place], setup.settings.trainer.balance
            ),
        }
        for place, c in enumerate(cs)
    ]
    best = int(np.argmin([point["validation_loss"] for point in curve]))
    return Fit({}, {"c": cs[best]}, logits[best], curve, list(logits))  # no state: a refit is what gets used
