"""From one window or text to its features, on tensors. The encoders' layers and pooling are prediction's own."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn import functional

from emotune import whisper_encoder
from emotune.errors import UserError
from emotune.features import mfcc38
from emotune.features.encoder import Encoder
from emotune.features.feature_set import FeatureSet
from emotune.features.frozen_states import FrozenStates
from emotune.features.joined import Joined
from emotune.features.whisper import MARGIN_FRAMES, Whisper
from emotune.inference.graph.int8 import Int8Linear
from emotune.inference.graph.operators import (
    Replacing,
    at_least,
    padded,
    power_spectrum,
    size_of,
    up_to,
    with_stand_ins,
)
from emotune.inference.graph.resampling import resampled

Precision = Literal["auto", "float32", "int8"]
Step = Callable[[Tensor], Tensor]


def window_features(features: FeatureSet, rate: int, precision: Precision) -> Step:
    """From a window's samples to (steps, width)."""
    if isinstance(features, Joined):
        parts = [window_features(part, rate, precision) for part in (features.first, features.second)]
        return lambda window: torch.cat([part(window) for part in parts], 1)
    if isinstance(features, mfcc38.Mfcc38):
        return partial(_mfcc38, rate=rate)
    encoder = TracedEncoder(features, precision)
    states = _whisper_states if isinstance(encoder.floats, Whisper) else _wav2vec2_states
    return lambda window: encoder.pooled(states(encoder, window, rate))


def encoders_in(features: FeatureSet) -> list[Encoder]:
    if isinstance(features, Joined):
        return encoders_in(features.first) + encoders_in(features.second)
    inner = features.encoder if isinstance(features, FrozenStates) else features
    return [inner] if isinstance(inner, Encoder) else []


class TracedEncoder:
    """An encoder in plain torch, whose dense layers become integer products where the graph is to have those."""

    def __init__(self, features: Any, precision: Precision) -> None:
        self.is_frozen = isinstance(features, FrozenStates)
        saved: Encoder = features._reader() if self.is_frozen else features
        self.floats: Any = saved.in_float32()
        is_int8 = (saved.weights.precision if precision == "auto" else precision) == "int8"
        self.dense = Replacing({functional.linear: Int8Linear()} if is_int8 else {})
        if isinstance(self.floats, Whisper):
            _ = self.floats._padding_summary  # a constant of the graph
        else:
            self.floats.loaded()[0].requires_grad_(False)

    def tokenizer(self) -> Any:
        """A copy for the `tokenizers` library alone, which cuts no text short: the graph reads a long one in parts."""
        tokenizer = copy.deepcopy(self.floats.loaded()[1].backend_tokenizer)
        tokenizer.no_truncation()
        tokenizer.no_padding()
        return tokenizer

    @with_stand_ins
    def pooled(self, states: Tensor) -> Tensor:
        return (states[0].half() if self.is_frozen else self.floats._pooled(states)).float()


@with_stand_ins
def _whisper_states(encoder: TracedEncoder, window: Tensor, rate: int) -> Tensor:
    whisper = encoder.floats
    network, margin = whisper.loaded(), MARGIN_FRAMES * (whisper.padding == "summary")
    samples = padded(resampled(window, rate, whisper_encoder.RATE), 0, 2 * whisper_encoder.HOP * margin)
    spectrum = _log_mel(at_least(samples, whisper_encoder.FFT_SIZE), int(network.bands))
    with encoder.dense:
        (states,) = whisper._encoded([network.embedded(spectrum)])
    return states[:, : (size_of(states, 1) - margin // (2 if whisper.halve_after else 1)).clamp(min=1)]


def _log_mel(samples: Tensor, bands: int) -> Tensor:
    size = whisper_encoder.FFT_SIZE
    spectrogram: Any = whisper_encoder._mel_spectrogram(bands)
    frames = functional.pad(samples[None], (size // 2, size // 2), "reflect")[0].unfold(0, size, whisper_encoder.HOP)
    power = power_spectrum(frames[:-1][: whisper_encoder.MAX_FRAMES] * spectrogram.spectrogram.window)
    logs = (power @ spectrogram.mel_scale.fb).clamp(min=1e-10).log10()
    return (torch.maximum(logs, logs.max() - 8) + 4) / 4


def _wav2vec2_states(encoder: TracedEncoder, window: Tensor, rate: int) -> Tensor:
    extractor = encoder.floats.loaded()[1]
    if extractor.model_input_names[0] != "input_values":
        raise UserError("This encoder reads a spectrum that only transformers computes. Use input=features.")
    samples = at_least(resampled(window, rate, extractor.sampling_rate), extractor.sampling_rate // 20)
    if extractor.do_normalize:
        centred = samples - samples.mean()
        samples = centred / (centred.square().mean() + 1e-7).sqrt()
    with encoder.dense:
        return encoder.floats._states(input_values=samples[None])[0]


@with_stand_ins
def _mfcc38(window: Tensor, rate: int) -> Tensor:
    size = round(mfcc38.WINDOW * rate)
    frames = at_least(window, size).unfold(0, size, round(mfcc38.HOP * rate)) * torch.hamming_window(size)
    bands = power_spectrum(frames, round(mfcc38.PADDED * rate)) @ torch.as_tensor(mfcc38.mel_filters(rate))
    static = (bands + mfcc38.DYNAMIC_RANGE * bands.max() + 1e-20).log() @ torch.as_tensor(mfcc38.DCT)
    delta = _deltas(static)
    return torch.cat([static[:, 1:], delta, _deltas(delta)], 1)


def _deltas(frames: Tensor) -> Tensor:
    count, span = size_of(frames), mfcc38.DELTA_FRAMES
    nearest = torch.minimum((up_to(count + span - 1) - span // 2).clamp(min=0), count - 1)
    # Not a matrix product: onnxruntime fuses that of a vector with the transposition before it, and gets it wrong.
    return (frames[nearest].unfold(0, span, 1) * torch.as_tensor(mfcc38.SLOPE)).sum(2)
