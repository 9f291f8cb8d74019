"""t-SNE maps, such as the write-up's pictures of the input and each layer for a sample of test words."""

from typing import Any

import numpy as np

from emotune.dataset.dataset import Dataset
from emotune.evaluation.results import Results
from emotune.inference.layers import has_code, layer_outputs
from emotune.parallel import single_threaded
from emotune.report.figures import Plot, scatter_by_class
from emotune.report.rating_figures import scatter_by_rating

POINTS, INPUT_FRAMES, COMPONENTS = 150, 10, 30


def embedded(matrix: Any) -> np.ndarray:
    """Each row of a dense or a sparse matrix as a point in the plane."""
    from sklearn.decomposition import TruncatedSVD
    from sklearn.manifold import TSNE

    with single_threaded():
        if matrix.shape[1] > COMPONENTS:
            matrix = TruncatedSVD(COMPONENTS, random_state=0).fit_transform(matrix)
        embedder = TSNE(perplexity=min(15, matrix.shape[0] / 4), max_iter=400, init="random", random_state=0)
        return embedder.fit_transform(matrix)


def labelled_maps(points: np.ndarray, dataset: Dataset, items: np.ndarray) -> dict[str, Plot]:
    """Coloured by the class, or by each rating in turn."""
    names, labels = dataset.task.names, dataset.labels[items]
    if dataset.task.chooses:
        return {"label": scatter_by_class(points, labels, names)}
    return {name: scatter_by_rating(points, ratings) for name, ratings in zip(names, labels.T, strict=True)}


def layer_pictures(results: Results) -> dict[str, Plot]:
    """Each fold's network has a space of its own, so the pictures are of the largest fold that has an autoencoder."""
    coded = [
        (result, branch, examples)
        for result in results.folds
        for branch, examples in zip(result.classifier.branches, result.examples, strict=True)
        if has_code(branch) and len(result.fold.held_out) >= 10
    ]
    if not coded:
        return {}
    result, branch, examples = max(coded, key=lambda found: len(found[0].fold.held_out))
    items = np.sort(np.random.default_rng(0).permutation(result.fold.held_out)[:POINTS])
    rows = examples.rows_of(items)
    spread = (np.linspace(0, 1, INPUT_FRAMES) * (examples.lengths[rows, None] - 1)).astype(int) + examples.starts[
        rows, None
    ]
    inputs = (examples.values[spread] / (examples.values[spread].std((0, 1)) + 1e-6)).reshape(len(rows), -1)
    layers = {"input": examples.by_item(rows, inputs, items)} | layer_outputs(branch, examples, items)
    maps = {name: labelled_maps(embedded(values), results.dataset, items) for name, values in layers.items()}
    return {name: next(iter(own.values())) for name, own in maps.items()}
