"""The one audio reader: any common audio or video file to mono float32 at a chosen rate."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from emotune.audio.arrays import Samples
from emotune.audio.channels import Downmix
from emotune.audio.containers import Blocks, checked_complete, decoded_frames, joined_frames, opened
from emotune.audio.errors import AudioError, TooLong
from emotune.audio.headers import Mended
from emotune.settings import Seconds

MAX_CLIP: Seconds = 600
MAX_RECORDING: Seconds = 24 * 3600
SEEK_MARGIN: Seconds = 0.5
END_MARGIN: Seconds = 1.0
"""An annotation may be rounded up to a whole second."""

Recording = Path | bytes | Samples
"""A file, a file's content, or decoded sound."""


def read(recording: Recording, rate: int, start: Seconds | None = None, end: Seconds | None = None) -> np.ndarray:
    return joined(stream(recording, rate, start, end, MAX_CLIP))


def from_array(samples: Any, source_rate: int, rate: int) -> np.ndarray:
    return joined(stream(Samples(samples, source_rate), rate))


def stream(
    recording: Recording,
    rate: int,
    start: Seconds | None = None,
    end: Seconds | None = None,
    limit: Seconds = MAX_RECORDING,
    channel: int | None = None,
) -> Iterator[np.ndarray]:
    """Consecutive blocks of samples, in memory that does not grow with the recording."""
    if isinstance(recording, Samples):
        channels = recording.channels()
        blocks = iter([(channels, int(recording.rate))] if channels.size else [])
        yield from resampled(_cut(blocks, 0, start or 0, end, 0), rate, channel)
        return
    with opened(recording) as source:
        yield from _decoded(source, rate, start, end, limit, channel)


def read_with_rate(path: Path, rate: int, start: Seconds | None, end: Seconds | None) -> tuple[np.ndarray, int]:
    """As `read`, with the file's own rate."""
    with opened(path) as source:
        return joined(_decoded(source, rate, start, end, MAX_CLIP, None)), source[1].rate


def joined(blocks: Iterator[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.zeros(0, np.float32), *blocks])


def _decoded(
    source: Any, rate: int, start: Seconds | None, end: Seconds | None, limit: Seconds, channel: int | None
) -> Iterator[np.ndarray]:
    container, track, file = source
    stated = (container.duration or 0) / av.time_base
    _check_duration(min(stated, end or stated) - (start or 0), limit)
    count = 0
    for block in resampled(_span(container, track, file, start or 0, end), rate, channel):
        count += len(block)
        _check_duration(count / rate, limit)
        yield block


class Header(NamedTuple):
    channels: int
    rate: int
    seconds: Seconds
    """As stated, or 0."""


def header(recording: Recording) -> Header:
    if isinstance(recording, Samples):
        channels, size = recording.channels().shape
        return Header(channels, recording.rate, size and size / recording.rate)
    with opened(recording) as (container, track, _):
        return Header(track.channels, track.rate, (container.duration or 0) / av.time_base)


def _check_duration(seconds: Seconds, limit: Seconds) -> None:
    if seconds > limit:
        raise TooLong(f"it lasts over {limit / 60:g} minutes, the limit. Cut it with a manifest's start and end.")


def _span(container: Any, track: Any, file: Mended, start: Seconds, end: Seconds | None) -> Blocks:
    origin = (container.start_time or 0) / av.time_base
    seeking = start > 2 * SEEK_MARGIN
    if seeking:  # land early: lossy decoders need a run-up
        container.seek(int((origin + start - SEEK_MARGIN) / track.time_base), stream=track)
    frames = decoded_frames(container, track)
    first = next(frames, None)
    time = (first.time or 0.0) - origin if first and (start or end) else 0.0
    blocks = joined_frames(chain([first] if first else [], frames))
    film = (container.duration or 0) / av.time_base if container.streams.video else 0
    yield from _cut(blocks if seeking else checked_complete(blocks, container, track, file), time, start, end, film)


def _cut(blocks: Blocks, time: Seconds, start: Seconds, end: Seconds | None, film: Seconds) -> Blocks:
    """The blocks begin at `time`. A film may last longer than its sound."""
    position, rate = None, 1
    for block, rate in blocks:
        position = round(time * rate) if position is None else position
        first = max(round(start * rate) - position, 0)
        last = None if end is None else max(round(end * rate) - position, 0)
        position += block.shape[1]
        if block[:, first:last].size:
            yield block[:, first:last], rate
        if last is not None and last <= block.shape[1]:
            return
    reached = (position or 0) / rate
    if start and reached <= start:
        raise AudioError(f"it ends before the start given ({start:g} s). Times are in seconds.")
    if end is not None and end > max(reached, film) + END_MARGIN:
        raise AudioError(f"it ends at {reached:.2f} s, well before the end given ({end:g} s). Times are in seconds.")


def resampled(blocks: Blocks, rate: int, channel: int | None) -> Iterator[np.ndarray]:
    resampler, downmix = av.AudioResampler("flt", "mono", rate, threads=1), Downmix(channel)
    for block, source_rate in blocks:
        mono = downmix(block)
        if source_rate == rate:
            yield mono
            continue
        frame = av.AudioFrame.from_ndarray(mono[None], "flt", "mono")
        frame.sample_rate = source_rate
        yield from (out.to_ndarray()[0] for out in resampler.resample(frame))
    yield from (out.to_ndarray()[0] for out in resampler.resample(None))
