"""One transformer layer for every encoder family, on sequences laid end to end so that no padding is computed."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from emotune.features.frozen_states import StatesLayout
from emotune.features.whisper import PADDING_STRIDE
from emotune.whisper_encoder import MAX_FRAMES

# Few distinct sizes keep the math library's kernel cache small.
ROW_STEP, FRAME_STEP = 32, 4
HIDDEN = -1e4


class Packing(NamedTuple):
    """Where the frames of a batch lie. A part is a sequence, or as much of a long text as the encoder reads at once."""

    item: Tensor
    step: Tensor
    """For each row, its place in the batch. A few rows at the end repeat the first, and count for nothing."""
    used: Tensor
    """How many rows are real."""
    grid: Tensor
    """(parts, longest part): the row of each frame."""
    is_real: Tensor
    places: Tensor
    """Each row's place in the flattened grid."""

    @classmethod
    def of(cls, lengths: Tensor, steps: int, span: int | None) -> "Packing":
        def up_to(size: Tensor) -> Tensor:
            return torch.arange(size, device=lengths.device)  # type: ignore[call-overload]

        lengths, span = lengths.clamp(min=1), span or 2**30
        item, step = (up_to(steps) < lengths[:, None]).nonzero().unbind(1)  # type: ignore[arg-type]
        starts, count = (step % span == 0).nonzero()[:, 0], lengths.sum()
        sizes = (lengths[item[starts]] - step[starts]).clamp(max=span)
        frames = up_to((sizes.max() + FRAME_STEP - 1) // FRAME_STEP * FRAME_STEP)
        is_real = frames < sizes[:, None]
        rows = up_to((count + ROW_STEP - 1) // ROW_STEP * ROW_STEP)
        rows = rows * (rows < count)
        places = is_real.flatten().nonzero()[:, 0]
        return cls(item[rows], step[rows], count, (starts[:, None] + frames) * is_real, is_real, places[rows])


class Layer(nn.Module):
    padding: Tensor

    def __init__(self, layout: StatesLayout) -> None:
        super().__init__()
        self.architecture, self.padding_worth = layout.architecture, layout.padding_worth
        width, heads, inner = layout.width, self.architecture.heads, self.architecture.inner_width
        self.query, self.key, self.value, self.merge = (_unfilled(width, width) for _ in range(4))
        self.expand, self.contract = _unfilled(width, inner), _unfilled(inner, width)
        self.attention_norm, self.feed_forward_norm = (nn.LayerNorm(width, self.architecture.epsilon) for _ in range(2))
        positions = self.architecture.relative_positions
        self.position_bias = GatedPositionBias(heads, width // heads, *positions) if positions else None
        if self.padding_worth:
            frames = len(range(PADDING_STRIDE // 2, MAX_FRAMES // 2, PADDING_STRIDE))
            self.register_buffer("padding", torch.zeros(2, 1, heads, frames, width // heads))

    def forward(self, states: Tensor, packing: Packing, kept: Tensor | None) -> Tensor:
        """`states` is (rows, width). `kept` has dropout's masks for the two sublayers."""
        sublayers = (lambda inputs: self._attended(inputs, packing)), self._fed_forward
        for index, norm in enumerate((self.attention_norm, self.feed_forward_norm)):
            change = sublayers[index](norm(states) if self.architecture.norm_first else states)
            states = states + (change if kept is None else change * kept[index])
            states = states if self.architecture.norm_first else norm(states)
        return states

    def _fed_forward(self, inputs: Tensor) -> Tensor:
        return self.contract(functional.gelu(self.expand(inputs), approximate=self.architecture.approximate_gelu))

    def _attended(self, inputs: Tensor, packing: Packing) -> Tensor:
        heads, (parts, frames) = self.architecture.heads, packing.grid.shape

        def by_head(rows: Tensor) -> Tensor:
            return rows.index_select(0, packing.grid.flatten()).view(parts, frames, heads, -1).transpose(1, 2)

        queries, keys, values = (by_head(project(inputs)) for project in (self.query, self.key, self.value))
        bias = (~packing.is_real * HIDDEN)[:, None, None]
        if self.position_bias:
            bias = bias + self.position_bias(by_head(inputs))
        if self.padding_worth:  # as in features.whisper: the summary frames that lie beyond the clip
            padding = self.padding.to(keys.dtype).expand(-1, parts, -1, -1, -1)
            keys, values = torch.cat([keys, padding[0]], 2), torch.cat([values, padding[1]], 2)
            covered = packing.is_real.sum(1, keepdim=True) // self.padding_worth
            is_beyond = torch.arange(self.padding.shape[3], device=keys.device) >= covered
            bias = torch.cat([bias, torch.where(is_beyond, math.log(self.padding_worth), HIDDEN)[:, None, None]], 3)
        if keys.is_cuda:
            mixed = functional.scaled_dot_product_attention(queries, keys, values, bias.to(keys.dtype))
        else:  # in bfloat16, the fused kernel's backward pass takes two to six times as long
            scale = (self.query.in_features // heads) ** -0.5
            mixed = ((queries * scale) @ keys.transpose(2, 3) + bias.to(keys.dtype)).softmax(3) @ values
        return self.merge(mixed.transpose(1, 2).reshape(parts * frames, -1).index_select(0, packing.places))


class GatedPositionBias(nn.Module):
    """WavLM's (Chen et al. 2022): a bias for each bucket of distances, scaled by a gate on each frame."""

    table: Tensor

    def __init__(self, heads: int, head_width: int, buckets: int, farthest: int) -> None:
        super().__init__()
        self.each_way, self.farthest = buckets // 2, farthest
        self.gate, self.gain = _unfilled(head_width, 8), nn.Parameter(torch.ones(1, heads, 1, 1))
        self.register_buffer("table", torch.zeros(buckets, heads))

    def forward(self, inputs: Tensor) -> Tensor:
        """From (parts, heads, frames, head width) to (parts, heads, frames, frames)."""
        frames, exact = torch.arange(inputs.shape[2], device=inputs.device), self.each_way // 2
        offsets = frames - frames[:, None]
        share = (offsets.abs().clamp(min=1) / exact).log() / math.log(self.farthest / exact)
        far = (exact + share * (self.each_way - exact)).long().clamp(max=self.each_way - 1)
        buckets = (offsets > 0) * self.each_way + torch.where(offsets.abs() < exact, offsets.abs(), far)
        update, reset = (half.sum(3, keepdim=True).sigmoid() for half in self.gate(inputs).split(4, 3))
        return (update * (reset * self.gain - 1) + 2) * self.table[buckets].permute(2, 0, 1)


def _unfilled(inputs: int, outputs: int) -> nn.Linear:
    """Pretrained or saved weights will replace its own, and drawing those would take seconds."""
    return nn.Linear(inputs, outputs, device="meta").to_empty(device="cpu")
