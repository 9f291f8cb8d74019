"""The paper's network: two BiLSTM layers, a convolution, a dense layer and a linear output."""

from typing import Annotated, ClassVar

import torch
from msgspec import Meta
from torch import Tensor, nn

from emotune.features.feature_set import Layout
from emotune.models.layers import (
    ACTIVATIONS,
    Activation,
    Dense,
    Fusable,
    Initialiser,
    MemberDropout,
    SparseLookup,
    kernel,
    look_up,
    masked_mean,
    step_mask,
)
from emotune.models.lstm import BiLSTM
from emotune.models.model import NeuralModel
from emotune.settings import Positive, Rate

Units = Annotated[int, Meta(ge=1, le=4096)]
CONVOLUTION_WIDTH = 3


class BiLSTMCNN(NeuralModel, frozen=True):
    lstm_units: Units
    cnn_filters: Units
    dense_units: Units
    activation: Activation
    dropout: Rate
    init: Initialiser
    step_units: Units
    """Width of what enters the first LSTM at each step."""
    input_dropout: Rate
    input_gain: Positive = 1.0
    """Scales the initial weights on a vector. With more columns than clips, training never corrects most."""

    stackable: ClassVar[bool] = True

    def body(self, layout: Layout, width: int, classes: int) -> nn.Module:
        return Body(self, layout, width, classes)


class GroupSteps(nn.Module):
    """A vector as one step for each group, with its own input weights."""

    def __init__(self, model: BiLSTMCNN, layout: Layout, width: int) -> None:
        super().__init__()
        spans, widest = layout.spans().values(), max(layout.groups.values())
        weights = torch.zeros(len(spans), widest, model.step_units)
        for step, size in enumerate(layout.groups.values()):
            weights[step, :size] = model.input_gain * kernel(model.init, size, model.step_units)
        self.kernel = nn.Parameter(weights[None])
        self.bias = nn.Parameter(torch.zeros(1, len(spans), 1, model.step_units))
        self.dropout = MemberDropout(model.input_dropout)
        # Narrow groups are filled out with an appended column of zeros.
        columns = [[*range(span.start, span.stop), *[width] * widest][:widest] for span in spans]
        self.columns: Tensor | None
        self.register_buffer(
            "columns", None if len(spans) * widest == width else torch.tensor(columns).flatten(), False
        )

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        members, steps, widest, _ = self.kernel.shape
        columns = self.dropout(features[:, :, 0]).transpose(1, 2)
        if self.columns is not None:
            columns = nn.functional.pad(columns, (0, 0, 0, 1)).index_select(1, self.columns)
        grouped = columns.reshape(members, steps, widest, -1).transpose(2, 3)
        return (grouped @ self.kernel + self.bias).transpose(1, 2), lengths * steps


class FrameSteps(nn.Module):
    def __init__(self, model: BiLSTMCNN, layout: Layout, width: int) -> None:
        super().__init__()
        self.dropout = MemberDropout(model.input_dropout)
        self.projection = Dense(model.init, width, model.step_units)

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        projected = self.projection(self.dropout(features).flatten(1, 2))
        return projected.reshape(*features.shape[:3], -1), lengths


class TokenSteps(nn.Module):
    """A word's embedding plus that of the bigram it starts. Dropout takes whole tokens."""

    sparse = True
    """Whether the embedding's gradient is, as in `nn.Embedding`."""

    def __init__(self, model: BiLSTMCNN, layout: Layout, width: int) -> None:
        super().__init__()
        self.dropout = MemberDropout(model.input_dropout)
        # From zero, a rare token says only what training taught it, and an unknown one says nothing.
        self.embedding = nn.Parameter(torch.zeros(1, width, model.step_units))

    def forward(self, ranks: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        if not self.training:
            return look_up(self.embedding, ranks).sum(3), lengths
        kept = ranks * (self.dropout(torch.ones_like(ranks, dtype=torch.float32)) > 0)
        if self.sparse:
            vectors = SparseLookup.apply(self.embedding, kept)
        else:
            vectors = look_up(self.embedding, kept) * (kept > 0)[..., None]
        return vectors.sum(3) / (1 - self.dropout.rate), lengths


ENTRIES = {"vector": GroupSteps, "sequence": FrameSteps, "tokens": TokenSteps}


class Body(Fusable):
    def __init__(self, model: BiLSTMCNN, layout: Layout, width: int, classes: int) -> None:
        super().__init__()
        self.activation = model.activation
        self.fixed_length = layout.kind == "vector"
        units, filters = model.lstm_units, model.cnn_filters
        self.entry = ENTRIES[layout.kind](model, layout, width)
        self.first = BiLSTM(model.init, model.step_units, units)
        self.second = BiLSTM(model.init, 2 * units, units)
        taps = kernel(model.init, 2 * units, filters, CONVOLUTION_WIDTH).chunk(CONVOLUTION_WIDTH)
        self.convolution_kernel = nn.Parameter(torch.cat(taps, 1)[None])
        self.convolution_bias = nn.Parameter(torch.zeros(1, 1, 1, filters))
        self.dense = Dense(model.init, filters * (len(layout.groups) if self.fixed_length else 2), model.dense_units)
        self.dropout = MemberDropout(model.dropout)
        self.output = Dense(model.init, model.dense_units, classes)

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        steps, lengths = self.entry(features, lengths)
        maps = self._activate(self._convolve(self.second(self.first(steps, lengths), lengths)))
        summary = maps.flatten(2) if self.fixed_length else _pool(maps, lengths)
        return self.output(self.dropout(self._activate(self.dense(summary))))

    def _activate(self, values: Tensor) -> Tensor:
        if self.fused and self.activation == "selu":
            from emotune.models.fused.layers import FusedSelu

            return FusedSelu.apply(values)
        return ACTIVATIONS[self.activation](values)

    def _convolve(self, states: Tensor) -> Tensor:
        """Applies each tap to every step and then shifts the few filters, which is cheaper than shifting the states."""
        taps = torch.bmm(states.flatten(1, 2), self.convolution_kernel)
        taps = taps.reshape(*states.shape[:3], CONVOLUTION_WIDTH, -1)
        if self.fused:
            from emotune.models.fused.layers import FusedTapSum

            return FusedTapSum.apply(taps, self.convolution_bias)
        before, here, after = nn.functional.pad(taps, (0, 0, 0, 0, 1, 1)).unbind(3)
        return before[:, :, :-2] + here[:, :, 1:-1] + after[:, :, 2:] + self.convolution_bias


def _pool(maps: Tensor, lengths: Tensor) -> Tensor:
    mask = step_mask(lengths, maps.shape[2])
    peak = maps.masked_fill(~mask, -1e4).max(2).values * mask[:, :, 0]
    return torch.cat([masked_mean(maps, mask), peak], -1)
