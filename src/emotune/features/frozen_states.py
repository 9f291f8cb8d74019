"""What the frozen layers of an encoder hand to the layers that are fine-tuned."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from msgspec import structs
from torch import Tensor
from torch.nn import functional

from emotune.features.architecture import Architecture
from emotune.features.encoder import Encoder
from emotune.features.feature_set import FeatureSet, Layout, Source
from emotune.features.whisper import PADDING_STRIDE, Whisper


class StatesLayout(Layout, frozen=True):
    """With all that the next layers need to know, so that a saved model builds them without the pretrained ones."""

    architecture: Architecture
    span: int | None
    """A longer text was read in parts of this many tokens, and attention stays within a part."""
    padding_worth: int | None
    """How many frames each of Whisper's summary frames stands for."""


class FrozenStates(FeatureSet, frozen=True):
    encoder: Any
    """Cut after the frozen layers, so that neither the cache's key nor a saved model holds the trained ones."""
    frozen: int
    """With none, the states are the embeddings."""

    batch_size: ClassVar[int] = 12

    def layout(self) -> StatesLayout:
        encoder = self.encoder
        is_padded = isinstance(encoder, Whisper) and encoder.padding == "summary"
        return StatesLayout(
            "sequence",
            encoder.layout().groups,
            Architecture.of(encoder),
            self._span(),
            PADDING_STRIDE // (2 if encoder.halve_after else 1) if is_padded else None,
        )

    def _span(self) -> int | None:
        return None

    @torch.inference_mode()
    def compute(self, inputs: Sequence[Any], rate: int) -> list[np.ndarray]:
        return [states[0].half().cpu().numpy() for states in self._reader().hidden_states(inputs, rate)]

    def _reader(self) -> Encoder:
        return _from_layer(self.encoder, self.frozen)

    def pinned(self) -> Self:
        return structs.replace(self, encoder=self.encoder.pinned())

    def warm_up(self) -> bool:
        return self.encoder.warm_up()

    def save_weights(self, folder: Path) -> None:
        self.encoder.save_weights(folder)

    def with_weights(self, folder: Path) -> Self:
        return structs.replace(self, encoder=self.encoder.with_weights(folder))


class FrozenTextStates(FrozenStates, frozen=True):
    source: ClassVar[Source] = "text"
    batch_size: ClassVar[int] = 64

    def _span(self) -> int:
        return min(self.encoder.loaded()[1].model_max_length, self.encoder.config["max_position_embeddings"] - 2)


def frozen_states(encoder: Encoder, frozen: int) -> FrozenStates:
    depth = max(frozen, 1)
    cut = structs.replace(encoder, layers=(depth, depth), pooling="sequence", frames_per_step=1)
    return (FrozenTextStates if encoder.source == "text" else FrozenStates)(cut, frozen)


def padding_summary(encoder: Whisper, number: int) -> Tensor:
    """(2, 1, heads, frames, head width): the keys and values that stand for the padding in one layer (from 0)."""
    return encoder._padding_summary[number]


@cache
def _from_layer(encoder: Encoder, first: int) -> Encoder:
    """Cached, since an encoder keeps its config and its summary of the padding."""
    fields: dict[str, Any] = structs.asdict(encoder) | {"layers": (first, encoder.layers[1])}
    return (_RawWhisper if isinstance(encoder, Whisper) else type(encoder))(**fields)


class _RawWhisper(Whisper, frozen=True):
    """The states after layer `layers[0]`, not standardised. Any halving comes before the trained layers."""

    def _encoded(self, clips: list[Tensor]) -> Sequence[Tensor]:
        frozen = self.layers[0]
        at_full_rate = min(self.halve_after or frozen, frozen)
        clips = self._through(clips, range(at_full_rate), 1)
        if self.halve_after:
            clips = [functional.avg_pool1d(clip.T, 2, ceil_mode=True).T for clip in clips]
        return [clip[None] for clip in self._through(clips, range(at_full_rate, frozen), 2)]

    def _through(self, clips: list[Tensor], layers: range, stride: int) -> list[Tensor]:
        if not layers:
            return clips
        return list(self._packed_layers(clips, layers, stride)[-1].split([clip.shape[0] for clip in clips]))
