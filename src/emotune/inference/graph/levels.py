"""`audio.levels` and `audio.foreground` for a graph: masks in place of branches. A test holds the two together."""

import numpy as np
import torch
from torch import Tensor

from emotune.audio import foreground as fg
from emotune.audio import levels as plain
from emotune.inference.graph.operators import padded, power_spectrum, size_of, up_to

BLANK = -torch.inf


def variances(samples: Tensor, size: int) -> Tensor:
    frames = samples[: size_of(samples) // size * size].reshape(-1, size)
    return (frames - frames.mean(1, keepdim=True)).square().mean(1)


def frame_levels(samples: Tensor, rate: int) -> Tensor:
    return 10 * (variances(samples, round(plain.FRAME * rate)) + 1e-12).log10()


def bounds(mask: Tensor) -> tuple[Tensor, Tensor]:
    """The first true place, and the one after the last. With none, they are the length and 0."""
    places = up_to(size_of(mask))
    return torch.where(mask, places, size_of(mask)).min(), torch.where(mask, places + 1, 0).max()


def interpolated(values: Tensor, places: Tensor) -> Tensor:
    below, last = places.floor().long(), size_of(values) - 1
    low, high = values[torch.minimum(below, last)], values[torch.minimum(below + 1, last)]
    return low + (high - low) * (places - below)


def percentile(values: Tensor, percent: int, among: Tensor) -> Tensor:
    ordered = torch.where(among, values, values.max()).sort().values
    return interpolated(ordered, ((among.sum() - 1).clamp(min=0) * percent / 100)[None])[0]


def is_silent(levels: Tensor) -> Tensor:
    peak, quiet = levels.max(), percentile(levels, plain.STEADY_PERCENT, levels > BLANK)
    is_steady = (size_of(levels) >= plain.STEADY_FRAMES) & (peak - quiet < plain.STEADY_DB)
    return (peak < plain.SILENCE_DB) | ((peak < plain.FAINT_DB) & is_steady)


def active_level(samples: Tensor, rate: int) -> Tensor:
    levels = frame_levels(samples, rate)
    is_active = (levels > levels.max() - plain.ACTIVE_RANGE_DB).float()
    return 10 * ((10 ** (levels / 10) * is_active).sum() / is_active.sum()).log10()


def levelled(samples: Tensor, rate: int) -> Tensor:
    return samples * 10 ** ((plain.NORMAL_LEVEL_DB - active_level(samples, rate)) / 20)


def bandwidth(samples: Tensor, rate: int) -> Tensor:
    size = plain.BAND_SAMPLES
    frames = padded(samples, 0, -size_of(samples) % size).reshape(-1, size)
    power = power_spectrum(frames * torch.from_numpy(np.blackman(size)).float()).mean(0)[1:]
    return bounds(power >= power.max() * plain.BAND_RANGE)[1] * (rate / size)


def foreground_levels(levels: Tensor, start: Tensor, end: Tensor) -> Tensor:
    places = up_to(size_of(levels))
    is_after_start, is_before_end = places >= (start / plain.FRAME).round(), places < (end / plain.FRAME).round()
    is_inside = is_after_start & is_before_end
    background = percentile(levels, fg.BACKGROUND_PERCENT, ~is_inside) + fg.ABOVE_BACKGROUND_DB
    floor = torch.where((~is_inside).sum() >= fg.BACKGROUND_FRAMES, background, BLANK)
    is_dip = levels < torch.maximum(torch.where(is_inside, levels, BLANK).max() - fg.LOUD_DB, floor)
    is_kept = (places >= bounds(is_dip & ~is_after_start)[1] - 1) & (places < bounds(is_dip & ~is_before_end)[0])
    is_speaker = is_kept & _beside_babble(levels)
    kept = torch.where(is_speaker | (is_kept & (is_speaker.sum() == 0)), levels, BLANK)
    return torch.where(kept > torch.minimum(floor, kept.max() - fg.LOUD_DB), kept, BLANK)


def _beside_babble(levels: Tensor) -> Tensor:
    power, count, least = 10 ** (levels / 10), size_of(levels), fg.BACKGROUND_FRAMES
    ends = 10 * torch.maximum(power[:least].mean(), power[-least:].mean()).log10()
    reach = fg.SMOOTHED_FRAMES // 2
    smooth = 10 * padded(power, reach, reach).unfold(0, fg.SMOOTHED_FRAMES, 1).mean(1).log10()
    first, last = bounds(smooth > ends + fg.ABOVE_BACKGROUND_DB)
    is_babble = (count >= 3 * least) & (torch.minimum(first, count - last) >= least)
    is_babble = is_babble & (percentile(levels, fg.BACKGROUND_PERCENT, levels > BLANK) >= ends - fg.BABBLE_DB)
    is_babble = is_babble & (smooth.max() >= ends + fg.BABBLE_DB)
    return ~is_babble | ((up_to(count) >= first) & (up_to(count) < last))
