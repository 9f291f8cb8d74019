"""The top layers of a pretrained encoder, trained together with a linear head."""

from importlib.util import find_spec
from typing import Any, ClassVar

import numpy as np
import torch
from msgspec import structs
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from emotune.errors import UserError
from emotune.features.architecture import Architecture
from emotune.features.encoder import Encoder
from emotune.features.examples import Examples
from emotune.features.feature_set import FeatureSet, Layout
from emotune.features.frozen_states import StatesLayout, frozen_states
from emotune.features.whisper import Whisper
from emotune.models.layers import MemberDropout
from emotune.models.model import Model, NeuralModel
from emotune.models.preprocessors import Preprocessor, Scaler
from emotune.models.transformer import Layer, Packing
from emotune.settings import Count, Positive, Rate, Share

# Beyond this, a batch's activations are computed again in the backward pass instead of being kept.
KEPT_ACTIVATION_BYTES = 2**30
SCALED_ROWS = 500


class Finetune(NeuralModel, frozen=True, kw_only=True):
    trained_layers: Count | None
    """Counted down from the last of `features.layers`. None trains all of those."""
    lora_rank: Count | None
    """With a rank, only low-rank adapters are trained. They are merged into the layers afterwards."""
    dropout: Rate
    frame_dropout: Rate
    """The share of a sequence's frames that each training step leaves out, and does not compute."""
    layer_decay: Share
    """Each layer's learning rate, as a share of that of the layer above."""
    head_lr: Positive
    probe_c: Positive
    """The inverse strength of regularisation of the linear probe that the head starts from."""
    encoder: Any = None
    """The run's features, which `branches` puts here."""

    uses_threads: ClassVar[bool] = True
    lightning_module: ClassVar[str] = "emotune.training.finetuning.FinetuneModule"
    features_for_text: ClassVar[str] = "text_encoder"

    def branches(self, features: FeatureSet) -> list[tuple[FeatureSet, Model]]:
        if not isinstance(features, Encoder):
            raise UserError("model=finetune needs an encoder. Set features=whisper, wav2vec2 or text_encoder.")
        if features.pooling == "sequence":
            raise UserError("model=finetune pools the layers itself. Set features.pooling=mean or mean_std.")
        first, last = features.layers
        if not 1 <= (self.trained_layers or last - first + 1) <= last or first > last:
            raise UserError(
                f"features.layers=[{first},{last}] and model.trained_layers={self.trained_layers} do not fit: "
                "the first layer cannot follow the last, and no more can be trained than the last one's number."
            )
        if self.lora_rank and not find_spec("peft"):
            raise UserError('model.lora_rank needs peft. In the checkout, run pip install ".[finetune]".')
        if features.weights.is_on_disk():  # or else the same refusals come once it has been downloaded
            Architecture.of(features)
        bound = structs.replace(self, encoder=features)
        return [(frozen_states(features, bound.numbers[0]), bound)]

    @property
    def numbers(self) -> range:
        """Of the trained layers, from 0."""
        first, last = self.encoder.layers
        return range(last - self.trained_layers if self.trained_layers else first - 1, last)

    def preprocessor(self, layout: Layout) -> Preprocessor:
        return Unscaled(layout.width)

    def body(self, layout: Layout, width: int, classes: int) -> nn.Module:
        assert isinstance(layout, StatesLayout)
        return TopLayers(self, layout, classes)


class Unscaled(Preprocessor):
    """The layers take the states as they are. The scaler only tells how unfamiliar a clip is."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width, self.scaler = width, Scaler(width)

    def fit(self, examples: Examples, rows: np.ndarray) -> None:
        self.scaler.fit(examples, rows[:: 1 + len(rows) // SCALED_ROWS])

    def forward(self, features: Tensor) -> Tensor:
        return features


class TopLayers(nn.Module):
    """Pools the same layers in the same way as the frozen feature set does, so it starts as a linear model on that."""

    def __init__(self, model: Finetune, layout: StatesLayout, outputs: int) -> None:
        super().__init__()
        encoder, self.layout = model.encoder, layout
        self.pooling, self.standardises = encoder.pooling, isinstance(encoder, Whisper)
        self.pooled_layers = min(encoder.layers[1] - encoder.layers[0] + 1, len(model.numbers))
        self.layers = nn.ModuleList(Layer(layout) for _ in model.numbers)
        self.dropout, self.frame_dropout = MemberDropout(model.dropout), model.frame_dropout
        self.scaler = Scaler(self.pooled_layers * len(self.pooling.split("_")) * layout.width)
        self.head = nn.Linear(self.scaler.width, outputs)

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        pooled = self.pooled(features, lengths)
        with torch.autocast(pooled.device.type, enabled=False):
            return self.head(self.scaled(pooled))

    def scaled(self, pooled: Tensor) -> Tensor:
        """Standardised, and of about unit length."""
        return self.scaler(pooled)[0, 0] / self.scaler.width**0.5

    def pooled(self, features: Tensor, lengths: Tensor) -> Tensor:
        if self.training and self.frame_dropout:
            features, lengths = _thinned(features, lengths, self.frame_dropout)
        packing = Packing.of(lengths, features.shape[1], self.layout.span)
        states, shares = features[packing.item, packing.step], self._shares(packing, lengths).to(features.dtype)
        saves_memory, pooled = torch.is_grad_enabled() and self._activation_bytes(packing) > KEPT_ACTIVATION_BYTES, []
        for remaining, layer in zip(range(len(self.layers), 0, -1), self.layers, strict=True):
            is_dropping = self.training and self.dropout.rate
            kept = self.dropout.mask(1, (2, *states.shape), states.device)[0] if is_dropping else None
            arguments = states, packing, kept
            states = checkpoint(layer, *arguments, use_reentrant=False) if saves_memory else layer(*arguments)
            if remaining <= self.pooled_layers:
                with torch.autocast(states.device.type, enabled=False):
                    pooled += self._statistics(states, shares)
        return torch.cat(pooled, 1)

    def _shares(self, packing: Packing, lengths: Tensor) -> Tensor:
        """(stretches, batch, rows): what each row counts towards the mean of a sequence, or of each of its thirds."""
        count, sizes = 3 if self.pooling == "start_middle_end" else 1, lengths.clamp(min=1)[:, None]
        items, rows = (torch.arange(part.shape[0], device=lengths.device) for part in (lengths, packing.item))
        is_own = (packing.item == items[:, None]) & (rows < packing.used)
        overlaps = [
            ((packing.step + 1) * count > n * sizes) & (packing.step * count < (n + 1) * sizes) for n in range(count)
        ]
        counted = torch.stack([(is_own & overlap).float() for overlap in overlaps])
        return counted / counted.sum(2, keepdim=True)

    def _statistics(self, states: Tensor, shares: Tensor) -> list[Tensor]:
        states = functional.layer_norm(states, (self.layout.width,)) if self.standardises else states
        means = [stretch @ states for stretch in shares.unbind()]
        if self.pooling != "mean_std":
            return means
        centred = states - (shares[0] > 0).to(states.dtype).T @ means[0]
        return [*means, (shares[0] @ centred.square() + 1e-8).sqrt()]

    def _activation_bytes(self, packing: Packing) -> int:
        """Roughly."""
        size = 2 if torch.is_autocast_enabled(packing.grid.device.type) else 4
        architecture, (parts, frames) = self.layout.architecture, packing.grid.shape
        row = 12 * self.layout.width + 2 * architecture.inner_width + architecture.heads * frames
        return size * len(self.layers) * parts * frames * row


def _thinned(features: Tensor, lengths: Tensor, rate: float) -> tuple[Tensor, Tensor]:
    """Without a random share of each sequence. The frames keep their order, and their states know their places."""
    steps, kept = torch.arange(features.shape[1], device=lengths.device), (lengths * (1 - rate)).ceil().long()
    draws = torch.rand(features.shape[:2], device=lengths.device) + (steps >= lengths[:, None])
    draws[:, 0] = -1  # a text's first token, which much of the attention rests on
    is_left_out = draws.argsort(1).argsort(1) >= kept[:, None]
    order = is_left_out.byte().argsort(dim=1, stable=True)[:, : int(kept.max())]
    return features[torch.arange(len(lengths))[:, None], order], kept
