"""A bidirectional LSTM layer for many members at once."""

import torch
from torch import Tensor, nn

from emotune.models.layers import Fusable, Initialiser, kernel, step_mask

GATES = 4
FORGET_GATE = 1


class BiLSTM(Fusable):
    """Columns run unit by unit, each with its input, forget, cell and output gate, as the fused operator wants them."""

    def __init__(self, init: Initialiser, inputs: int, units: int) -> None:
        super().__init__()
        self.kernel = nn.Parameter(torch.stack([kernel(init, inputs, GATES * units) for _ in range(2)])[None])
        self.recurrent = nn.Parameter(torch.stack([kernel("orthogonal", units, GATES * units) for _ in range(2)])[None])
        self.bias = nn.Parameter((torch.arange(GATES * units) % GATES == FORGET_GATE).float().repeat(1, 2, 1))

    def forward(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        """(members, batch, steps, inputs) to (members, batch, steps, 2 * units), zero past each length."""
        if self.fused:
            from emotune.models.fused.lstm import FusedBiLSTM

            return FusedBiLSTM.apply(inputs, lengths, self.kernel, self.recurrent, self.bias)
        return torch.stack([self._member(index, inputs[index], lengths[index]) for index in range(len(self.kernel))])

    def torch_weights(self, member: int, direction: int) -> list[Tensor]:
        """As `torch.nn.LSTM` holds them: weight_ih, weight_hh, bias_ih and bias_hh."""
        own = (self.kernel[member, direction], self.recurrent[member, direction], self.bias[member, direction][None])
        inputs, recurrent, bias = (
            w.reshape(len(w), -1, GATES).permute(2, 1, 0).flatten(0, 1).contiguous() for w in own
        )
        return [inputs, recurrent, bias[:, 0], torch.zeros_like(bias[:, 0])]

    def _member(self, index: int, inputs: Tensor, lengths: Tensor) -> Tensor:
        steps = torch.arange(inputs.shape[1], device=inputs.device)
        # Reversing each sequence within its own length keeps the padding last in both directions.
        mirror = (lengths[:, None] - 1 - steps).clamp(min=0)[..., None]

        def mirrored(sequence: Tensor) -> Tensor:
            return sequence.gather(1, mirror.expand(-1, -1, sequence.shape[2]))

        def run(sequence: Tensor, direction: int) -> Tensor:
            state = sequence.new_zeros(1, sequence.shape[0], self.recurrent.shape[2])
            weights = self.torch_weights(index, direction)
            return torch.lstm(sequence, (state, state), weights, True, 1, 0.0, self.training, False, True)[0]

        return torch.cat([run(inputs, 0), mirrored(run(mirrored(inputs), 1))], -1) * step_mask(lengths, inputs.shape[1])
