"""The write-up's fully connected classifier."""

from itertools import pairwise
from typing import ClassVar

from torch import Tensor, nn

from emotune.features.feature_set import Layout
from emotune.models.layers import Dense, MemberDropout
from emotune.models.model import NeuralModel
from emotune.settings import Count, Rate


class ANN(NeuralModel, frozen=True):
    hidden_units: tuple[Count, ...]
    dropout: Rate

    stackable: ClassVar[bool] = True

    def body(self, layout: Layout, width: int, classes: int) -> nn.Module:
        return Body(self, width, classes)


class Body(nn.Module):
    def __init__(self, model: ANN, width: int, classes: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            Dense("glorot_uniform", *sizes) for sizes in pairwise([width, *model.hidden_units, classes])
        )
        self.dropout = MemberDropout(model.dropout)

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        values = features[:, :, 0]
        for index, layer in enumerate(self.layers):
            values = layer(self.dropout(values.relu() if index else values))
        return values
