"""Opening and decoding a file with FFmpeg."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np

from emotune.audio.errors import MIN_RATE, AudioError, check_format
from emotune.audio.headers import LAYOUTS, Mended

BLOCK_SAMPLES = 2**16
BROKEN_PACKETS = 8
"""A broadcast capture, and a seek in one, may begin in the middle of a frame."""
# These state their sound's length. The rest state the film's, or a guess from the bit rate.
EXACT_FORMATS = "w64,flac,ogg,aiff,au,caf,nistsphere,mov,matroska,avi,wv,tta,ape"
# Playlists and scripts are absent, and no protocol is allowed, so a file can never make the decoder open another.
FORMATS = (
    f"{EXACT_FORMATS},wav,mp3,aac,loas,amr,amrnb,amrwb,gsm,g722,qcp,dss,ac3,eac3,dts,truehd,mpc,mpc8,oma,tak,shn,"
    "voc,ircam,sox,iff,avr,asf,mpeg,mpegts,flv,live_flv,mxf,nut,rm,dv,wtv"
)
OPTIONS = {"format_whitelist": FORMATS, "protocol_whitelist": "none"}


Blocks = Iterator[tuple[np.ndarray, int]]
"""Consecutive (channels, samples) arrays, each with its rate."""


@contextmanager
def opened(recording: Path | bytes) -> Iterator[tuple[Any, Any, Mended]]:
    """The container, the sound track that a player would choose, and the file."""
    try:
        with _binary(recording) as raw:
            file = Mended(raw)
            _check_content(file)
            quick = {"max_probe_packets": "1"} if file.magic in LAYOUTS else {}  # or PCM is searched for other codecs
            quick |= {"max_size": str(BLOCK_SAMPLES)} if file.magic == b"RIFF" else {}  # in a few large packets
            with av.open(file, "r", options=OPTIONS | quick, metadata_errors="ignore") as container:
                yield container, sound_track(container), file
    except av.FFmpegError as error:
        raise AudioError(f"it is damaged, or not audio ({error.strerror}). Export it again, as WAV or FLAC.") from None
    except OSError as error:
        raise AudioError(f"it cannot be opened ({error.strerror}). Check its name and permissions.") from None


def sound_track(container: Any) -> Any:
    tracks = [track for track in container.streams.audio if track.codec_context]
    if not tracks:
        raise AudioError("it has no sound track that can be decoded. Use a file with sound.")
    track = max(tracks, key=lambda track: av.stream.Disposition.default in track.disposition)
    check_format(track.channels, track.rate or MIN_RATE)
    return track


def _binary(recording: Path | bytes) -> BinaryIO:
    if isinstance(recording, bytes):
        return io.BytesIO(recording)
    if not recording.is_file():
        raise AudioError("there is no such file. Check the path; a table's paths are relative to the table.")
    return recording.open("rb")


def _check_content(file: Mended) -> None:
    head = file.read(32)
    file.seek(0)
    if not head:
        raise AudioError("the file is empty. Copy or record it again.")
    if head.startswith(b"version https://git-lfs"):
        raise AudioError("it is a Git LFS pointer, not the recording. Run `git lfs pull`.")


def decoded_frames(container: Any, track: Any) -> Iterator[Any]:
    spare = BROKEN_PACKETS if container.format.name in ("mpeg", "mpegts") else 0
    for packet in container.demux(track):
        try:
            for frame in packet.decode():
                spare = 0
                yield frame
        except av.FFmpegError:
            if (spare := spare - 1) < 0:
                raise


def joined_frames(frames: Iterable[Any], size: int = BLOCK_SAMPLES) -> Blocks:
    converter = av.AudioResampler("flt", threads=1)
    pieces: list[np.ndarray] = []
    held, rate = 0, 0
    for frame in frames:
        if not pieces:
            rate = frame.sample_rate
            check_format(frame.layout.nb_channels, rate)
        try:
            pieces += [out.to_ndarray().reshape(out.samples, -1) for out in converter.resample(frame)]
        except ValueError:
            raise AudioError("its rate or channels change midway. Export it again, as WAV or FLAC.") from None
        if (held := held + frame.samples) >= size:
            yield np.concatenate(pieces).T, rate
            pieces, held = [], 0
    if pieces:
        yield np.concatenate(pieces).T, rate


def checked_complete(blocks: Blocks, container: Any, track: Any, file: Mended) -> Blocks:
    decoded = 0.0
    for block, rate in blocks:
        decoded += block.shape[1] / rate
        yield block, rate
    name = container.format.name.split(",")[0]
    is_exact = name in EXACT_FORMATS.split(",") or (name == "asf" and not container.streams.video)
    is_exact |= name == "mp3" and bool(track.start_time)  # it has an index
    if file.is_truncated or (is_exact and decoded < 0.95 * float((track.duration or 0) * track.time_base) - 0.2):
        raise AudioError("it is truncated: its header promises more than it holds. Copy or export it again.")
