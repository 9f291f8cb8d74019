"""The write-up's word recogniser: a GRU autoencoder, and a classifier on its frozen code."""

import math
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from emotune.errors import UserError
from emotune.features.feature_set import FeatureSet, Layout
from emotune.models.layers import step_mask
from emotune.models.model import Model
from emotune.models.network import Network
from emotune.settings import Count, Positive, Rate, Settings

ATTENTION_HEADS = 8
POSITION_WAVES = 8


class AutoencoderSettings(Settings, frozen=True):
    code_units: Count
    attention: bool
    frames_per_step: Count
    """Frames that the GRUs take or give side by side. None is dropped; the recurrence just gets shorter."""
    input_dropout: Rate
    epochs: Count
    lr: Positive
    batch_size: Count


class AutoencoderClassifier(Model, frozen=True):
    autoencoder: Any
    head: Any

    shares_work: ClassVar[bool] = True

    @property
    def refits(self) -> bool:  # type: ignore[override]
        return bool(self.head.refits)

    @property
    def has_epochs(self) -> bool:
        return True

    @property
    def code_layout(self) -> Layout:
        return Layout("vector", {"code": self.autoencoder.code_units})

    def branches(self, features: FeatureSet) -> list[tuple[FeatureSet, Model]]:
        if features.layout().kind != "sequence":
            raise UserError("An autoencoder needs features that are a sequence of numbers. Use features=mfcc38.")
        if self.autoencoder.attention and self.autoencoder.code_units % ATTENTION_HEADS:
            raise UserError(f"With attention, model.autoencoder.code_units must be a multiple of {ATTENTION_HEADS}.")
        return super().branches(features)

    def body(self, layout: Layout, width: int, classes: int) -> nn.Module:
        return Body(self, width, classes)


def in_steps(frames: Tensor, lengths: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """(batch, frames, width) to (batch, steps, size * width), zero past each length."""
    masked = nn.functional.pad(frames * step_mask(lengths, frames.shape[1]), (0, 0, 0, size - 1))
    steps = masked.shape[1] // size
    return masked[:, : steps * size].reshape(frames.shape[0], steps, size * frames.shape[2]), (
        lengths + size - 1
    ) // size


def positions(lengths: Tensor, steps: int) -> Tensor:
    """(batch, steps, waves): how far through its own word each step is."""
    progress = (torch.arange(steps, device=lengths.device) + 0.5) / lengths.clamp(min=1)[:, None]
    return torch.cos(math.pi * progress[..., None] * torch.arange(1, POSITION_WAVES + 1, device=lengths.device))


class Encoder(nn.Module):
    def __init__(self, settings: AutoencoderSettings, width: int) -> None:
        super().__init__()
        self.size = settings.frames_per_step
        self.dropout = nn.Dropout(settings.input_dropout)
        self.gru = nn.GRU(self.size * width, settings.code_units, batch_first=True)
        self.attention = (
            nn.Linear(settings.code_units + POSITION_WAVES, ATTENTION_HEADS) if settings.attention else None
        )
        if self.attention is not None:  # each head starts out looking at its own part of the word
            centres = positions(torch.tensor([ATTENTION_HEADS]), ATTENTION_HEADS)[0]
            self.attention.weight.data[:, -POSITION_WAVES:] = centres

    def forward(self, frames: Tensor, lengths: Tensor) -> Tensor:
        """The code (batch, units): the last state or, with attention, a weighted mean of the states for each head."""
        steps, counts = in_steps(frames, lengths, self.size)
        states = self.gru(self.dropout(steps))[0]
        if self.attention is None:
            return states.gather(1, (counts - 1).clamp(min=0)[:, None, None].expand(-1, 1, states.shape[2]))[:, 0]
        scores = self.attention(torch.cat([states, positions(counts, states.shape[1])], -1))
        weights = scores.masked_fill(~step_mask(counts, states.shape[1]), -1e9).softmax(1)
        return (states.reshape(*states.shape[:2], ATTENTION_HEADS, -1) * weights[..., None]).sum(1).flatten(1)


class Autoencoder(nn.Module):
    """The decoder sees the code and the position only. Given frames or encoder states, it could go around the code."""

    def __init__(self, settings: AutoencoderSettings, width: int) -> None:
        super().__init__()
        self.encoder = Encoder(settings, width)
        self.decoder = nn.GRU(POSITION_WAVES, settings.code_units, batch_first=True)
        self.output = nn.Linear(settings.code_units, settings.frames_per_step * width)

    def forward(self, frames: Tensor, lengths: Tensor) -> Tensor:
        """Each word's mean squared error, over its own frames."""
        size, count = self.encoder.size, frames.shape[1]
        states = self.decoder(
            positions((lengths + size - 1) // size, -(-count // size)), self.encoder(frames, lengths)[None]
        )[0]
        errors = (self.output(states).reshape(len(frames), -1, frames.shape[2])[:, :count] - frames).square()
        return (errors * step_mask(lengths, count)).mean(2).sum(1) / lengths


class Body(nn.Module):
    def __init__(self, model: AutoencoderClassifier, width: int, classes: int) -> None:
        super().__init__()
        self.encoder = Encoder(model.autoencoder, width)
        self.head = Network(model.head, model.code_layout, classes, model.head.preprocessor(model.code_layout))

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        return self.head(self.encoder(features, lengths)[None, :, None], lengths.clamp(max=1)[None])[0]
