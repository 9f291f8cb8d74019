"""The reader's resampler as a convolution. Its taps are measured from FFmpeg's answers to single clicks."""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from emotune.audio.reader import from_array
from emotune.errors import UserError
from emotune.inference.graph.operators import size_of, up_to

REACH = 20
"""More samples, at the lower rate, than FFmpeg's filter sees each way."""
MAX_PERIOD = 1024
"""With more phases FFmpeg interpolates its taps."""


def resampled(samples: Tensor, source: int, target: int) -> Tensor:
    if source == target:
        return samples
    taps, down, reach = _taps(source, target)
    size = size_of(samples)
    places = up_to(size + down + 2 * reach) - reach
    mirrored = torch.minimum(places.abs(), 2 * size - 1 - places).clamp(min=0)  # as FFmpeg extends the two ends
    phases = functional.conv1d(samples[mirrored][None, None], taps, stride=down)[0]
    return phases.T.flatten()[: (size * target + source - 1) // source]


@cache
def _taps(source: int, target: int) -> tuple[Tensor, int, int]:
    """(phases, 1, width); the input samples in which the phases come round; and the taps before the first of those."""
    down, up = (rate // math.gcd(source, target) for rate in (source, target))
    if max(down, up) > MAX_PERIOD:
        raise UserError(f"A graph cannot resample {source} Hz to {target} Hz. Train with a usual audio.rate, as 16000.")
    reach = math.ceil(REACH * max(1, source / target))
    width = down + 2 * reach
    periods = math.ceil(width / down) + 1
    clicks = np.zeros((width, 2 * periods * down), np.float32)
    clicks[np.arange(width), periods * down - reach + np.arange(width)] = 1
    heard = from_array(np.pad(clicks.ravel(), (0, width)), source, target)[: width * 2 * periods * up]
    return torch.from_numpy(heard.reshape(width, 2 * periods, up)[:, periods].T[:, None].copy()), down, reach
