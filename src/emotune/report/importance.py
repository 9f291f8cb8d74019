"""What matters to a model, and to a search."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from emotune.evaluation.results import Results
from emotune.features.examples import Examples

SAMPLED_STEPS = 150


def family_importance(results: Results) -> dict[str, float]:
    """How far the test items' probabilities move when one family of features is swapped with other items'."""
    layout = results.folds[0].examples[0].layout
    if layout.kind == "tokens" or len(layout.groups) == 1:
        return {}
    spans, random, shifts, budget = (
        layout.spans(),
        np.random.default_rng(0),
        [],
        SAMPLED_STEPS if layout.kind == "vector" else 20,
    )
    for result in results.folds[:4]:
        examples, classifier = result.examples[0], result.classifier
        rows = random.permutation(examples.rows_of(result.fold.held_out))[:budget]
        if not len(rows):
            continue
        values = np.tile(examples.values[examples.steps_of(rows)], (1 + len(spans), 1, 1))
        donors = examples.values[random.choice(examples.steps_of(examples.rows_of(result.fold.train)), values.shape[1])]
        for copy, span in zip(values[1:], spans.values(), strict=True):
            copy[:, span] = donors[:, span]
        items = np.arange(len(values) * len(rows))
        swapped = Examples(
            layout, np.concatenate(values), np.tile(examples.lengths[rows], len(values)), items, 0 * items
        )
        logits = np.zeros((len(classifier.branches), len(items), len(classifier.task.classes)))
        logits[0] = classifier.branches[0].logits(swapped, items)
        probabilities = classifier.calibration.probabilities(logits).reshape(len(values), len(rows), -1)
        shifts.append(np.abs(probabilities[1:] - probabilities[0]).sum(2) / 2)
        budget -= len(rows)
    return _ranked(list(spans), np.concatenate(shifts, 1).mean(1))


def parameter_importance(rows: Sequence[dict[str, Any]], keys: Sequence[str]) -> dict[str, float]:
    """Each key's share of the variance that a random forest explains in the trials' last scores."""
    from sklearn.ensemble import ExtraTreesRegressor

    rows = [row for row in rows if row["value"] is not None]
    if len(rows) < 5:
        return {}
    columns, owners = [], []
    for owner, key in enumerate(keys):
        values = [row[key] for row in rows]
        is_numeric = all(type(value) in (int, float) for value in values)
        codes = np.unique(values if is_numeric else list(map(str, values)), return_inverse=True)[1]
        columns.append(codes[:, None] if is_numeric else np.eye(codes.max() + 1)[codes])
        owners += [owner] * columns[-1].shape[1]
    forest = ExtraTreesRegressor(60, min_samples_leaf=2, random_state=0).fit(
        np.hstack(columns), [row["value"] for row in rows]
    )
    return _ranked(keys, np.bincount(owners, forest.feature_importances_))


def _ranked(names: Sequence[str], values: np.ndarray) -> dict[str, float]:
    return {names[index]: float(values[index]) for index in np.argsort(-values)}
