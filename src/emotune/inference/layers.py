"""What an autoencoder classifier makes of its input, layer by layer."""

import numpy as np
import torch
from torch import Tensor

from emotune.features.examples import Examples
from emotune.inference.classifier import Branch
from emotune.models.autoencoder import Body
from emotune.models.layers import Dense
from emotune.parallel import chunked


def has_code(branch: Branch) -> bool:
    return isinstance(branch.networks[0].body, Body)


@torch.no_grad()
def layer_outputs(branch: Branch, examples: Examples, items: np.ndarray) -> dict[str, np.ndarray]:
    """For each item (ascending), the code and the output of each dense layer, in the first member."""
    network, rows = branch.networks[0], examples.rows_of(items)
    assert isinstance(network.body, Body)
    dense = [module for module in network.body.head.modules() if isinstance(module, Dense)]
    watched = (
        {"code": network.body.encoder}
        | {f"hidden layer {n}": layer for n, layer in enumerate(dense[:-1], 1)}
        | {"output": network}
    )
    seen: dict[str, list[Tensor]] = {name: [] for name in watched}
    hooks = [
        module.register_forward_hook(
            lambda _module, _inputs, output, into=seen[name]: into.append(output.flatten(0, -2))
        )
        for name, module in watched.items()
    ]
    for batch in chunked(rows, 64):
        network(*examples.padded(np.array([batch])))
    for hook in hooks:
        hook.remove()
    return {
        name: examples.by_item(rows, torch.cat(outputs).numpy(), items) for name, outputs in seen.items() if outputs
    }
