"""The write-up's t-SNE pictures: the input and each layer, for a sample of test words."""

import numpy as np

from emotune.evaluation.results import Results
from emotune.inference.layers import has_code, layer_outputs
from emotune.parallel import single_threaded
from emotune.report.figures import scatter_by_class

POINTS, INPUT_FRAMES = 150, 10


def layer_pictures(results: Results) -> dict[str, str]:
    from sklearn.manifold import TSNE

    result = results.folds[0]
    branch, examples = result.classifier.branches[0], result.examples[0]
    items = np.sort(np.random.default_rng(0).permutation(result.fold.held_out)[:POINTS])
    if not has_code(branch) or len(items) < 10:
        return {}
    rows = examples.rows_of(items)
    spread = (np.linspace(0, 1, INPUT_FRAMES) * (examples.lengths[rows, None] - 1)).astype(int) + examples.starts[
        rows, None
    ]
    inputs = (examples.values[spread] / (examples.values[spread].std((0, 1)) + 1e-6)).reshape(len(rows), -1)
    layers = {"input": examples.by_item(rows, inputs, items)} | layer_outputs(branch, examples, items)
    embedder = TSNE(perplexity=min(15, len(items) / 4), max_iter=350, random_state=0)
    with single_threaded():
        points = {name: embedder.fit_transform(values) for name, values in layers.items()}
    return {
        name: scatter_by_class(own, results.dataset.labels[items], results.dataset.task.classes)
        for name, own in points.items()
    }
