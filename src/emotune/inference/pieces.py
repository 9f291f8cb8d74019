"""Decoding an input, and cutting it into the pieces that each get a row."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Literal

import numpy as np

from emotune.audio.activity import speech_segments
from emotune.audio.errors import AudioError
from emotune.audio.preparation import AudioSettings
from emotune.audio.reader import MAX_CLIP, MAX_RECORDING, Recording, header, stream
from emotune.corpora.item import Item
from emotune.inference.inputs import Source
from emotune.settings import Seconds

Channels = Literal["mix", "separate"]


@dataclass
class Piece:
    """A row of the output: a clip, a text, or one segment of a long recording."""

    source: int
    item: Item
    samples: np.ndarray | None = None
    error: AudioError | None = None
    is_segment: bool = False
    channel: int | None = None
    """Counted from 1, where channels are labelled apart."""

    @property
    def speaker(self) -> str:
        """The segments of a recording with no named speaker count as one speaker; separate channels, as one each."""
        return (self.item.speaker_key or f"input {self.source + 1}") + f", channel {self.channel}" * bool(self.channel)

    def columns(self) -> dict[str, Any]:
        """What its row says of where it came from."""
        item = self.item
        return {
            "source": self.source,
            "is_segment": self.is_segment,
            "channel": self.channel,
            "name": item.name,
            "path": item.path and str(item.path),
            "start": item.start and round(item.start, 4),
            "end": item.end and round(item.end, 4),
        }


def pieces(
    index: int, source: Source, audio: AudioSettings, segment_over: Seconds | None, channels: Channels = "mix"
) -> Iterator[Piece]:
    """At least one. A recording longer than `segment_over` is streamed, and gives one for each stretch of speech."""
    item, in_memory = source
    recording = item.path if in_memory is None else in_memory
    assert recording is not None
    if item.start is not None or item.end is not None:
        segment_over = segment_over if segment_over == 0 else None
    try:
        count = header(recording).channels if channels == "separate" else 1
    except AudioError as error:
        yield Piece(index, item, error=error)
        return
    item = item.having(text=None) if count > 1 else item  # a given text is that of all the speakers together
    for channel in range(1, count + 1):
        whole = Piece(index, item, channel=channel if channels == "separate" else None)
        try:
            yield from _cut(whole, recording, audio, segment_over)
        except AudioError as error:
            yield replace(whole, error=error)


def _cut(whole: Piece, recording: Recording, audio: AudioSettings, segment_over: Seconds | None) -> Iterator[Piece]:
    item, rate, origin = whole.item, audio.rate, whole.item.start or 0.0
    limit = MAX_CLIP if segment_over is None else MAX_RECORDING
    blocks = stream(recording, rate, item.start, item.end, limit, whole.channel and whole.channel - 1)
    head, held = [np.zeros(0, np.float32)], 0
    for block in blocks:
        head.append(block)
        if (held := held + len(block)) > (np.inf if segment_over is None else segment_over) * rate:
            break
    else:
        span = item.having(start=origin, end=item.end or origin + held / rate)
        yield replace(whole, item=span, samples=np.concatenate(head))
        return
    has_speech = False
    for offset, samples in speech_segments(chain(head, blocks), audio):
        span, has_speech = (
            item.having(start=origin + offset, end=origin + offset + len(samples) / rate, text=None),
            True,
        )
        yield replace(whole, item=span, samples=samples, is_segment=True)
    if not has_speech:
        raise AudioError("no speech was found in it.", "no_speech")
