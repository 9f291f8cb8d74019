"""The one audio reader: any common audio or video file to mono float32 at a chosen rate."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

import av
import numpy as np

from emotune.errors import UserError
from emotune.settings import Seconds

MAX_CHANNELS = 16
MIN_RATE, MAX_RATE = 4_000, 384_000
MAX_CLIP: Seconds = 600
MAX_RECORDING: Seconds = 24 * 3600
BLOCK_SAMPLES = 2**18
SEEK_MARGIN: Seconds = 0.5
SILENT_CHANNEL_RATIO = 1e-4
# Playlists and scripts are absent from this list, so a file can never make the decoder open another.
FORMATS = "wav,w64,flac,mp3,ogg,aiff,au,caf,nistsphere,aac,amr,asf,mov,matroska,avi"
OPTIONS = {"format_whitelist": FORMATS, "protocol_whitelist": "file", "max_probe_packets": "1"}

Status = Literal["ok", "no_speech", "too_short", "unreadable"]


class AudioError(UserError):
    """The message continues a sentence that begins with the recording's name."""

    def __init__(self, message: str, status: Status = "unreadable") -> None:
        super().__init__(message)
        self.status = status


def read(path: Path, rate: int, start: Seconds | None = None, end: Seconds | None = None) -> np.ndarray:
    return np.concatenate([np.zeros(0, np.float32), *stream(path, rate, start, end, MAX_CLIP)])


def stream(
    path: Path, rate: int, start: Seconds | None = None, end: Seconds | None = None, limit: Seconds = MAX_RECORDING
) -> Iterator[np.ndarray]:
    """Consecutive blocks of samples, in memory that does not grow with the recording."""
    _check_file(path)
    try:
        with av.open(f"file:{path.absolute()}", options=OPTIONS, metadata_errors="ignore") as container:
            if not container.streams.audio:
                raise AudioError("it has no sound track. Use a file with sound.")
            stated = (container.duration or 0) / av.time_base
            _check_duration(min(stated, end or stated) - (start or 0), limit)
            count = 0
            for block in _resampled(_cut(container, start or 0, end), rate):
                count += len(block)
                _check_duration(count / rate, limit)
                yield block
    except av.FFmpegError as error:
        raise AudioError(f"it is damaged, or not audio ({error.strerror}). Export it again, as WAV or FLAC.") from None


def from_array(samples: Any, source_rate: int, rate: int) -> np.ndarray:
    """Floats in -1..1 or integer PCM; mono, or with the channels along the shorter axis."""
    array = np.asarray(samples)
    if array.ndim not in (1, 2) or array.dtype.kind not in "fiu":
        raise AudioError(f"it is a {array.dtype} array of shape {array.shape}. Pass numbers, in one or two dimensions.")
    if array.dtype.kind in "iu":
        half = 2.0 ** (8 * array.dtype.itemsize - 1)
        array = array / half - (array.dtype.kind == "u")
    if not array.size:
        return np.zeros(0, np.float32)
    channels = np.atleast_2d(array.T if array.ndim == 2 and array.shape[0] > array.shape[1] else array)
    _check_format(len(channels), source_rate)
    blocks = _resampled([(channels.astype(np.float32), int(source_rate))], rate)
    return np.concatenate([np.zeros(0, np.float32), *blocks])


def _check_file(path: Path) -> None:
    try:
        if not path.is_file():
            raise AudioError("there is no such file. Check the path; a table's paths are relative to the table.")
        with path.open("rb") as file:
            head = file.read(32)
    except OSError as error:
        raise AudioError(f"it cannot be opened ({error.strerror}). Check its name and permissions.") from None
    if not head:
        raise AudioError("the file is empty. Copy or record it again.")
    if head.startswith(b"version https://git-lfs"):
        raise AudioError("it is a Git LFS pointer, not the recording. Run `git lfs pull`.")


def _check_duration(seconds: Seconds, limit: Seconds) -> None:
    if seconds > limit:
        raise AudioError(f"it lasts over {limit / 60:g} minutes, the limit. Cut it with a manifest's start and end.")


def _check_format(channels: int, rate: int) -> None:
    if channels > MAX_CHANNELS:
        raise AudioError(f"it has {channels} channels; the limit is {MAX_CHANNELS}. Mix it down.")
    if not MIN_RATE <= rate <= MAX_RATE:
        raise AudioError(f"its rate is {rate} Hz; the limits are {MIN_RATE} and {MAX_RATE}. Resample it.")


def _cut(container: Any, start: Seconds, end: Seconds | None) -> Iterator[tuple[np.ndarray, int]]:
    """Blocks (channels, samples) of the span at the file's own rate."""
    track = container.streams.audio[0]
    origin = (container.start_time or 0) / av.time_base
    seeking = start > 2 * SEEK_MARGIN
    if seeking:  # land early: lossy decoders need a run-up
        container.seek(int((origin + start - SEEK_MARGIN) / track.time_base), stream=track)
    position: int | None = None
    for block, rate, time in _decoded(container, track, whole=not seeking):
        if position is None:
            position = round((time - origin) * rate) if start or end else 0
        first = max(round(start * rate) - position, 0)
        last = None if end is None else max(round(end * rate) - position, 0)
        position += block.shape[1]
        if block[:, first:last].size:
            yield block[:, first:last], rate
        if last is not None and last <= block.shape[1]:
            return
    if start and (position is None or position <= start * rate):
        raise AudioError(f"it ends before the start given ({start:g} s). Times are in seconds.")


def _decoded(container: Any, track: Any, whole: bool) -> Iterator[tuple[np.ndarray, int, Seconds]]:
    """Blocks of float samples, each with its rate and starting time."""
    _check_format(track.channels, track.rate or MIN_RATE)
    converter = av.AudioResampler("flt")
    pieces: list[np.ndarray] = []
    held, total, time, rate = 0, 0, 0.0, 0
    for frame in container.decode(track):
        if not pieces:
            time, rate = frame.time or 0.0, frame.sample_rate
            _check_format(frame.layout.nb_channels, rate)
        try:
            pieces += [out.to_ndarray().reshape(out.samples, -1) for out in converter.resample(frame)]
        except ValueError:
            raise AudioError("its rate or channels change midway. Export it again, as WAV or FLAC.") from None
        held += frame.samples
        if held >= BLOCK_SAMPLES // 4:
            yield np.concatenate(pieces).T, rate, time
            pieces, total, held = [], total + held, 0
    if pieces:
        yield np.concatenate(pieces).T, rate, time
    if whole:
        _check_complete(container, track, (total + held) / (rate or 1))


def _check_complete(container: Any, track: Any, decoded: Seconds) -> None:
    if container.format.name == "wav":
        # The decoder shortens a WAV's stated duration to what is there, so ask the header itself.
        path = Path(container.name.removeprefix("file:"))
        with path.open("rb") as file:
            stated_bytes = int.from_bytes(file.read(8)[4:], "little")
        is_cut = path.stat().st_size + 64 < stated_bytes < 0x7FFF0000  # piped WAVs state a huge placeholder
    else:
        # MP3 and AAC streams with no index state only a guess from their bit rate.
        is_guess = container.format.name in ("aac", "amr") or (container.format.name == "mp3" and not track.start_time)
        is_cut = not is_guess and decoded < 0.95 * float((track.duration or 0) * track.time_base) - 0.2
    if is_cut:
        raise AudioError("it is truncated: its header promises more than it holds. Copy or export it again.")


def _resampled(blocks: Iterable[tuple[np.ndarray, int]], rate: int) -> Iterator[np.ndarray]:
    resampler = av.AudioResampler("flt", "mono", rate)
    for block, source_rate in blocks:
        mono = _downmix(block)
        if source_rate == rate:
            yield mono
            continue
        frame = av.AudioFrame.from_ndarray(mono[None], "flt", "mono")
        frame.sample_rate = source_rate
        yield from (out.to_ndarray()[0] for out in resampler.resample(frame))
    yield from (out.to_ndarray()[0] for out in resampler.resample(None))


def _downmix(block: np.ndarray) -> np.ndarray:
    """The mean of the live channels. FFmpeg's own downmix has a gain, and a dead channel would halve the level."""
    if not np.abs(block).max() < 1e6:
        raise AudioError("it holds samples that are NaN, infinite or huge. Export it again from its source.")
    if len(block) == 1:
        return np.ascontiguousarray(block[0])
    power = np.square(block).mean(1)
    return np.ascontiguousarray(block[power >= SILENT_CHANNEL_RATIO * power.max()].mean(0))
