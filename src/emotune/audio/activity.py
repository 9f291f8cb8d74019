"""Cutting a long recording into its stretches of speech."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import numpy as np

from emotune.audio.levels import FRAME, SILENCE_DB, STEADY_DB, frame_levels
from emotune.audio.preparation import AudioSettings
from emotune.audio.speech import PAUSE, Detection
from emotune.settings import Seconds

CONTEXT: Seconds = 40
SHORTEST: Seconds = 0.25
LONGEST = 10
MARGIN: Seconds = 0.05
ABOVE_NOISE_DB = 10.0


def speech_segments(blocks: Iterable[np.ndarray], audio: AudioSettings) -> Iterator[tuple[Seconds, np.ndarray]]:
    """Each segment's start and samples. About `CONTEXT` seconds are held and judged at a time."""
    rate, size = audio.rate, round(FRAME * audio.rate)
    spans_in = span_finder(audio)
    short_blocks = (block[at : at + LONGEST * rate] for block in blocks for at in range(0, len(block), LONGEST * rate))
    held, offset = np.zeros(0, np.float32), 0
    for block in chain(short_blocks, [None]):
        held = held if block is None else np.concatenate([held, block])
        if len(held) < size or (block is not None and len(held) < CONTEXT * rate):
            continue
        settled = len(held) // size - (0 if block is None else round(2 * PAUSE / FRAME))
        keep_from = settled
        for first, last in spans_in(held, rate):
            start = first * size
            parts = split_at_pauses(held[start : last * size], rate, LONGEST)
            is_open = last > settled  # it may go on in the next block
            for part in parts[:-1] if is_open else parts:
                if is_long_enough(part, rate):
                    yield (offset + start) / rate, part
                start += len(part)
            if is_open:
                keep_from = min(keep_from, start // size)
                break
        held, offset = held[keep_from * size :], offset + keep_from * size


def span_finder(audio: AudioSettings) -> Callable[[np.ndarray, int], list[tuple[int, int]]]:
    return _spoken_spans if audio.detector == "trim" else _loud_spans


def is_long_enough(part: np.ndarray, rate: int) -> bool:
    return len(part) >= (SHORTEST + 2 * MARGIN) * rate


def split_at_pauses(samples: np.ndarray, rate: int, longest: Seconds) -> list[np.ndarray]:
    """Consecutive parts of at most `longest`, each cut at the quietest moment of its second half."""
    size, parts = round(FRAME * rate), []
    while len(samples) > longest * rate:
        levels = frame_levels(samples[: int(min(longest * rate, len(samples) - rate))], rate)
        smooth = np.convolve(levels, np.ones(9), "valid")
        cut = (len(smooth) // 2 + int(smooth[len(smooth) // 2 :].argmin()) + 4) * size
        parts.append(samples[:cut])
        samples = samples[cut:]
    return [*parts, samples]


def _spoken_spans(samples: np.ndarray, rate: int) -> list[tuple[int, int]]:
    """In frames, by the speech detector."""
    count, stretches = len(samples) // round(FRAME * rate), Detection.of(samples, rate).stretches()
    per_second = rate / round(FRAME * rate)
    return [(round(start * per_second), min(round(end * per_second), count)) for start, end in stretches]


def _loud_spans(samples: np.ndarray, rate: int) -> list[tuple[int, int]]:
    """In frames, by level alone."""
    levels = frame_levels(samples, rate)
    noise, peak = np.percentile(levels, [3, 99])
    # Where speech never pauses, the "noise" is quiet speech, so the threshold must stay well under the peak.
    threshold = max(min(noise + ABOVE_NOISE_DB, peak - 20), noise + STEADY_DB, SILENCE_DB)
    active = np.flatnonzero(levels > threshold)
    margin = round(MARGIN / FRAME)
    runs = np.split(active, np.flatnonzero(np.diff(active) > PAUSE / FRAME) + 1) if len(active) else []
    return [(max(int(run[0]) - margin, 0), min(int(run[-1]) + 1 + margin, len(levels))) for run in runs]
