"""Sound that is still being recorded: decoding it as it arrives, and telling when an utterance has ended."""

import io
from collections.abc import Iterator
from itertools import chain, tee, zip_longest
from typing import Any

import av
import numpy as np

from emotune.audio.activity import LONGEST, is_long_enough, span_finder, split_at_pauses
from emotune.audio.containers import FORMATS, OPTIONS, Blocks, decoded_frames, joined_frames, sound_track
from emotune.audio.errors import AudioError, TooLong
from emotune.audio.levels import FRAME
from emotune.audio.preparation import AudioSettings
from emotune.audio.reader import MAX_CLIP, resampled
from emotune.audio.speech import PAUSE, STEP, SYLLABLE_FRAMES
from emotune.settings import Seconds

# FFmpeg would otherwise listen for seconds before it gives the first sample. A stream's header cannot know its length.
PROMPT = {"probesize": "32", "max_probe_packets": "1", "ignore_length": "1"}
DETECTOR_HISTORY: Seconds = 1.0
LEVEL_HISTORY: Seconds = 20.0
"""What is heard again before the undecided sound. By level alone, speech is what stands out from a longer past."""


def live_blocks(file: io.RawIOBase, rate: int, separate: bool, raw_rate: int | None) -> Iterator[list[np.ndarray]]:
    """What has just arrived of the mix, or of each channel. `raw_rate` marks mono 16-bit samples with no header."""
    raw = {"format_whitelist": f"{FORMATS},s16le", "sample_rate": str(raw_rate)} if raw_rate else {}
    try:
        with av.open(
            file, "r", "s16le" if raw else None, OPTIONS | PROMPT | raw, metadata_errors="ignore"
        ) as container:
            track = sound_track(container)
            blocks = joined_frames(decoded_frames(container, track), 1)
            if (first := next(blocks, None)) is None:
                raise AudioError("it holds no sound. From a pipe, send WAV: an MP4's index comes too late.")
            yield from _by_channel(chain([first], blocks), rate, [*range(len(first[0]))] if separate else [None])
    except av.FFmpegError as error:
        raise AudioError(
            f"it is empty, damaged or not audio ({error.strerror}). Send WAV, or give rate= for bare samples."
        ) from None


def _by_channel(blocks: Blocks, rate: int, channels: list[Any]) -> Iterator[list[np.ndarray]]:
    streams = [resampled(own, rate, channel) for own, channel in zip(tee(blocks, len(channels)), channels, strict=True)]
    return map(list, zip_longest(*streams, fillvalue=np.zeros(0, np.float32)))


class Utterances:
    """Gives each utterance once a pause has followed it.

    The sound is judged only at the first moment when one could have ended. So no row waits for a timer, and the result
    does not depend on how fast the sound arrives, or in what blocks.
    """

    def __init__(self, audio: AudioSettings) -> None:
        self.rate, self.size, self.spans_in = audio.rate, round(FRAME * audio.rate), span_finder(audio)
        self.history = round((DETECTOR_HISTORY if audio.detector == "trim" else LEVEL_HISTORY) / FRAME)
        self.pause, self.syllable = round(PAUSE / FRAME), round(SYLLABLE_FRAMES * STEP / FRAME)
        self.held = np.zeros(0, np.float32)
        # In frames: where `held` begins in the stream, and in `held`, what has been given and when to judge again.
        self.offset, self.done, self.due = 0, 0, self.syllable + self.pause

    def feed(self, block: np.ndarray) -> Iterator[tuple[Seconds, np.ndarray]]:
        """The start and the samples of each utterance that this block shows to be over."""
        self.held = np.concatenate([self.held, block])
        while len(self.held) >= self.due * self.size:
            yield from self._judged(self.due, self.due - self.pause)

    def finish(self) -> Iterator[tuple[Seconds, np.ndarray]]:
        if now := len(self.held) // self.size:
            yield from self._judged(now, now)

    def _judged(self, now: int, settled: int) -> Iterator[tuple[Seconds, np.ndarray]]:
        undecided, due = settled, now + self.syllable + self.pause
        for first, last in self.spans_in(self.held[: now * self.size], self.rate):
            first = max(first, self.done)
            parts = split_at_pauses(self.held[first * self.size : last * self.size], self.rate, LONGEST)
            is_open = last > settled
            for part in parts[:-1] if is_open else parts:
                if is_long_enough(part, self.rate):
                    yield (self.offset + first) * self.size / self.rate, part
                self.done = first = first + len(part) // self.size
            if is_open:
                undecided, due = min(first, settled), last + self.pause
                break
        dropped = max(undecided - self.history, 0)
        self.held, self.offset = self.held[dropped * self.size :], self.offset + dropped
        self.done, self.due = max(self.done - dropped, 0), due - dropped


class Whole:
    """Takes the stream for one utterance."""

    def __init__(self, audio: AudioSettings) -> None:
        self.rate, self.blocks, self.count = audio.rate, [np.zeros(0, np.float32)], 0

    def feed(self, block: np.ndarray) -> Iterator[tuple[Seconds, np.ndarray]]:
        self.count += len(block)
        if self.count > MAX_CLIP * self.rate:
            raise TooLong(f"it lasts over {MAX_CLIP / 60:g} minutes, the limit for one clip. Leave out segment=false.")
        self.blocks.append(block)
        return iter(())

    def finish(self) -> Iterator[tuple[Seconds, np.ndarray]]:
        if self.count <= MAX_CLIP * self.rate:
            yield 0.0, np.concatenate(self.blocks)
