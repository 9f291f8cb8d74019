"""Validating kernel ridge with one kernel matrix for every C and every fold of the same development data."""

from collections.abc import Sequence

import numpy as np

from emotune.models.kernel_ridge import KernelRidge, ridge_path
from emotune.models.pooled import design_matrix
from emotune.training.setup import Fit, Pruner, TrainingFold, TrainingSetup
from emotune.training.solved import chosen_on_validation, fit_solved, shown_items, training_rows


def fit_kernel_ridge(
    model: KernelRidge, setup: TrainingSetup, folds: Sequence[TrainingFold], pruner: Pruner | None
) -> list[Fit]:
    """The shared scaler sees the features of validation items, but no label of theirs and no test item."""
    fits, pool, examples = [], b"", setup.examples
    for fold in folds:
        if not len(fold.validation) or len(setup.task.missing(setup.labels[np.intersect1d(fold.train, examples.item)])):
            fits += fit_solved(model, setup, [fold], None)
            continue
        if fold.pool != pool:
            rows = training_rows(model, examples, np.frombuffer(pool := fold.pool, np.int64), setup.seed)
            (preprocessor := model.preprocessor(examples.layout)).fit(examples, rows)
            kernel = model.kernel(design_matrix(preprocessor, examples, rows)[0])
        fits.append(_validated(model, setup, fold, rows, kernel))
    return fits


def _validated(
    model: KernelRidge, setup: TrainingSetup, fold: TrainingFold, rows: np.ndarray, kernel: np.ndarray
) -> Fit:
    examples, cs = setup.examples, model.candidates(setup.examples.layout)
    train = np.flatnonzero(np.isin(examples.item[rows], fold.train))
    trained = examples.item[rows[train]]
    weights = setup.training_weights(trained)
    solutions = ridge_path(kernel[np.ix_(train, train)], setup.targets(trained), weights, cs)

    def logits(items: np.ndarray) -> list[np.ndarray]:
        own = examples.rows_of(items)
        block = kernel[np.ix_(np.searchsorted(rows, own), train)]
        return [examples.by_item(own, block @ duals.T + offset, items) for duals, offset in solutions]

    return chosen_on_validation(setup, fold, cs, logits(fold.validation), logits(shown_items(fold)))
