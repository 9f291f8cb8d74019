"""A preprocessor and a body as one module, and stacks of them."""

import copy
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from emotune.features.examples import Examples
from emotune.features.feature_set import Layout
from emotune.models.model import Model, State
from emotune.models.preprocessors import PAST_EVERY_TOKEN, Preprocessor

STEPS_PER_BATCH = 2**13


class Network(nn.Module):
    """Features (members, batch, steps, columns) and lengths (members, batch) to logits (members, batch, classes)."""

    def __init__(self, model: Model, layout: Layout, classes: int, preprocessor: Preprocessor) -> None:
        super().__init__()
        self.stackable = model.stackable
        self.classes = classes
        self.preprocessor = preprocessor
        self.body = model.body(layout, preprocessor.width, classes)

    @classmethod
    def restored(cls, model: Model, layout: Layout, classes: int, state: State) -> "Network":
        with torch.random.fork_rng([]):
            network = cls(model, layout, classes, model.preprocessor(layout))
        return network.take(state).eval()

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        prepared = self.preprocessor(features)
        return self.body(prepared, lengths) if self.stackable else self.body(prepared[0], lengths[0])[None]

    def take(self, state: State) -> "Network":
        """Like `load_state_dict`, but shapes may differ: vocabularies and support vectors depend on the data."""
        if state.keys() != self.state_dict().keys():
            raise KeyError(sorted(state.keys() ^ self.state_dict().keys()))
        for name, current in self.state_dict(keep_vars=True).items():
            current.data = state[name].to(current.device)
        return self

    def member(self, index: int) -> State:
        """A copy, on the CPU, of one member's state."""
        part = slice(index, index + 1) if self.stackable else ...
        return {name: tensor[part].to("cpu", copy=True) for name, tensor in self.state_dict().items()}


def stack(networks: Sequence[Network]) -> Network:
    if len(networks) == 1:
        return networks[0]
    states = [network.state_dict() for network in networks]
    return copy.deepcopy(networks[0]).take({name: _joined([state[name] for state in states]) for name in states[0]})


def _joined(tensors: list[Tensor]) -> Tensor:
    """Vocabularies and their embeddings differ in size. What pads them is never looked up."""
    filler = 0 if tensors[0].is_floating_point() else PAST_EVERY_TOKEN
    joined = tensors[0].new_full((len(tensors), max(t.shape[1] for t in tensors), *tensors[0].shape[2:]), filler)
    for member, tensor in enumerate(tensors):
        joined[member, : tensor.shape[1]] = tensor[0]
    return joined


@torch.no_grad()
def score_items(network: Network, examples: Examples, items: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Each member's logits for its own items (ascending), with a clip's windows averaged."""
    like = next(tensor for tensor in network.state_dict().values() if tensor.is_floating_point())
    ordered = [rows[np.argsort(-examples.lengths[rows], kind="stable")] for rows in map(examples.rows_of, items)]
    grid = np.full((len(ordered), max(map(len, ordered))), -1)
    for member, rows in enumerate(ordered):
        grid[member, : len(rows)] = rows
    logits, done = np.zeros((*grid.shape, network.classes)), 0
    while done < grid.shape[1]:
        steps = max(examples.lengths[grid[:, done]].max(), 16) * len(grid)
        batch = slice(done, done := done + max(1, STEPS_PER_BATCH // steps))
        features, lengths = examples.padded(grid[:, batch])
        features = features.to(like.device, like.dtype if features.is_floating_point() else None)
        logits[:, batch] = network(features, lengths.to(like.device)).cpu().double().numpy()
    return [
        examples.by_item(rows, scores[: len(rows)], own)
        for rows, scores, own in zip(ordered, logits, items, strict=True)
    ]
