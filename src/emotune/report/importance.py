"""Which families of features matter to a model."""

from collections import defaultdict

import numpy as np

from emotune.evaluation.protocol import FoldResult
from emotune.evaluation.results import Results
from emotune.features.examples import Examples

SAMPLED_VECTORS, SAMPLED_SEQUENCES = 150, 20


def family_importance(results: Results) -> dict[str, float]:
    """How far the test items' probabilities move when one family of features is swapped with other items'.

    The folds of a nested search may have different features, so a family is averaged over the folds that have it.
    """
    shifts, random = defaultdict[str, list[float]](list), np.random.default_rng(0)
    for result in results.folds:
        for index, examples in enumerate(result.examples):
            layout = examples.layout
            count = (SAMPLED_VECTORS if layout.kind == "vector" else SAMPLED_SEQUENCES) // len(results.folds) + 1
            rows = np.sort(random.permutation(examples.rows_of(result.fold.held_out))[:count])
            if layout.kind != "tokens" and len(layout.groups) > 1 and len(rows):
                for name, moved in zip(layout.groups, _shifts(result, index, rows, random), strict=True):
                    shifts[name] += moved.tolist()
    means = {name: float(np.mean(moved)) for name, moved in shifts.items()}
    return dict(sorted(means.items(), key=lambda pair: -pair[1]))


def _shifts(result: FoldResult, branch: int, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """(families, rows)"""
    examples, classifier = result.examples[branch], result.classifier
    spans = examples.layout.spans().values()
    values = np.tile(examples.values[examples.steps_of(rows)], (1 + len(spans), 1, 1))
    donors = examples.values[random.choice(examples.steps_of(examples.rows_of(result.fold.train)), values.shape[1])]
    for copy, span in zip(values[1:], spans, strict=True):
        copy[:, span] = donors[:, span]
    items, lengths = np.arange(len(values) * len(rows)), np.tile(examples.lengths[rows], len(values))
    swapped = Examples(examples.layout, np.concatenate(values), lengths, items, np.zeros_like(items))
    logits = np.tile(result.logits[:, np.searchsorted(result.fold.held_out, examples.item[rows])], (1, len(values), 1))
    logits[branch] = classifier.branches[branch].logits(swapped, items)
    probabilities = classifier.calibration.estimates(logits).reshape(len(values), len(rows), -1)
    return np.abs(probabilities[1:] - probabilities[0]).sum(2) / 2
