"""Which families of features matter to a model."""

from collections import defaultdict

import numpy as np

from emotune.evaluation.protocol import FoldResult
from emotune.evaluation.results import Results
from emotune.features.examples import Examples
from emotune.tasks.ratings import Ratings

SAMPLED_VECTORS, SAMPLED_SEQUENCES = 150, 20


def family_importance(results: Results) -> dict[str, float]:
    """How far the test items' estimates move when one family of features is swapped with other items'.

    The folds of a nested search may have different features, so a family is averaged over the folds that have it.
    """
    shifts, random = defaultdict[str, list[float]](list), np.random.default_rng(0)
    for result in results.folds:
        for examples in {own.fingerprint: own for own in result.examples}.values():
            layout = examples.layout
            count = (SAMPLED_VECTORS if layout.kind == "vector" else SAMPLED_SEQUENCES) // len(results.folds) + 1
            rows = np.sort(random.permutation(examples.rows_of(result.fold.held_out))[:count])
            if layout.kind != "tokens" and len(layout.groups) > 1 and len(rows):
                for name, moved in zip(layout.groups, _shifts(result, examples, rows, random), strict=True):
                    shifts[name] += moved.tolist()
    means = {name: float(np.mean(moved)) for name, moved in shifts.items()}
    return dict(sorted(means.items(), key=lambda pair: -pair[1]))


def _shifts(result: FoldResult, examples: Examples, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """(families, rows)"""
    classifier = result.classifier
    spans = examples.layout.spans().values()
    values = np.tile(examples.values[examples.steps_of(rows)], (1 + len(spans), 1, 1))
    donors = examples.values[random.choice(examples.steps_of(examples.rows_of(result.fold.train)), values.shape[1])]
    for copy, span in zip(values[1:], spans, strict=True):
        copy[:, span] = donors[:, span]
    items, lengths = np.arange(len(values) * len(rows)), np.tile(examples.lengths[rows], len(values))
    swapped = Examples(examples.layout, np.concatenate(values), lengths, items, np.zeros_like(items))
    logits = np.tile(result.logits[:, np.searchsorted(result.fold.held_out, examples.item[rows])], (1, len(values), 1))
    for place, (branch, own) in enumerate(zip(classifier.branches, result.examples, strict=True)):
        if own.fingerprint == examples.fingerprint:
            logits[place] = branch.logits(swapped, items)
    estimates = classifier.calibration.estimates(logits).reshape(len(values), len(rows), -1)
    moved = np.abs(estimates[1:] - estimates[0])
    return (moved / classifier.task.units).mean(2) if isinstance(classifier.task, Ratings) else moved.sum(2) / 2
