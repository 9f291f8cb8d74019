"""`AudioSettings.span` and `.windows` for a graph. A test holds the two forms together."""

import math

import torch
from torch import Tensor

from emotune.audio.backgrounds import NARROW_HZ, masking_noise
from emotune.audio.levels import FRAME
from emotune.audio.preparation import DIGITAL_SILENCE_DB, AudioSettings
from emotune.inference.graph import levels as measures
from emotune.inference.graph.operators import at_least, size_of, up_to, with_stand_ins
from emotune.inference.graph.resampling import resampled
from emotune.inference.graph.speech import Detection

LARGEST_SAMPLE = 1e6
"""The reader refuses any larger."""


@with_stand_ins
def prepared(audio: AudioSettings, rate: int, samples: Tensor) -> tuple[Tensor, Tensor]:
    """The trimmed, levelled and masked clip, and its number of windows: 0 where prediction gives no label."""
    size, shortest = round(FRAME * audio.rate), audio.min_seconds * audio.rate
    is_sound = samples.abs() < LARGEST_SAMPLE
    is_usable = (is_sound.sum() == size_of(samples)) & (size_of(samples) >= math.ceil(audio.min_seconds * rate))
    # Every step runs on every input, so each must bear one that is empty or not a number.
    samples = at_least(resampled(at_least(torch.where(is_sound, samples, 0.0), 1), rate, audio.rate), size)
    levels = measures.frame_levels(samples, audio.rate)
    is_silent = levels.max() < DIGITAL_SILENCE_DB if audio.detector == "trim" else measures.is_silent(levels)
    is_usable = is_usable & ~is_silent
    if audio.detector != "none":
        detection = Detection.of(samples, audio.rate)
        is_usable = is_usable & detection.has_speech()
    if audio.trim_db is not None:
        if audio.detector == "trim":
            levels = measures.foreground_levels(levels, *detection.extent())
        first, last = measures.bounds(levels > levels.max() - audio.trim_db)
        is_usable = is_usable & ((last - first) * size >= math.ceil(shortest))
        margin = round(audio.trim_margin * audio.rate)
        samples = at_least(samples[(first * size - margin).clamp(min=0) : last * size + margin], size)
    samples = measures.levelled(samples, audio.rate) if audio.normalize else samples
    samples = samples if audio.mask_db is None else _masked(samples, audio.rate, audio.mask_db)
    windows = (size_of(samples).double() / (audio.window_seconds * audio.rate)).ceil().long()
    return samples, windows * is_usable.long()


def window(clip: Tensor, number: Tensor, count: Tensor) -> Tensor:
    """As `np.array_split` cuts."""
    size, longer = size_of(clip) // count, size_of(clip) % count
    return clip[number * size + torch.minimum(number, longer) : (number + 1) * size + torch.minimum(number + 1, longer)]


def _masked(samples: Tensor, rate: int, below_db: float) -> Tensor:
    wide, narrow = (torch.from_numpy(masking_noise(rate, is_narrow)) for is_narrow in (False, True))
    noise = torch.where(measures.bandwidth(samples, rate) < NARROW_HZ, narrow, wide)
    level = 10 ** ((measures.active_level(samples, rate) - below_db) / 20)
    return samples + level * noise[up_to(size_of(samples)) % len(wide)]
