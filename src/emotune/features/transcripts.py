"""Transcribing a corpus's recordings, once."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from emotune.audio.preparation import AudioSettings
from emotune.audio.reader import from_array
from emotune.cache import Cache, fingerprint
from emotune.corpora.item import Item
from emotune.features.survey import Sound, Workspace, read_item
from emotune.parallel import chunked, map_unordered
from emotune.terminal import progress
from emotune.text.transcriber import RATE, Transcriber, Transcript


def transcribe_items(
    transcriber: Transcriber, audio: AudioSettings, recordings: Sequence[tuple[Item, Sound]], workspace: Workspace
) -> list[Transcript]:
    cache, settings = workspace.cache.section("transcripts"), fingerprint(transcriber.identity())
    keys = [fingerprint(settings, sound.fingerprint) for _, sound in recordings]
    distinct = dict(zip(keys, recordings, strict=True))
    found = {key: _unpacked(entry) for key in distinct if (entry := cache.get(key))}
    pending = sorted(distinct.keys() - found.keys(), key=lambda key: (distinct[key][1].seconds, key))
    chunks = chunked([(key, distinct[key][0]) for key in pending], transcriber.batch_size)
    workers = workspace.workers if pending and transcriber.warm_up() else 1
    with progress("Transcribing", len(pending)) as advance:
        for chunk, transcripts in map_unordered(partial(_transcribe, transcriber, audio, cache), chunks, workers):
            found |= zip((key for key, _ in chunk), transcripts, strict=True)
            advance(len(chunk))
    return [found[key] for key in keys]


def transcribe_clips(transcriber: Transcriber, clips: Sequence[np.ndarray], rate: int) -> list[Transcript]:
    batches = chunked((from_array(clip, rate, RATE) for clip in clips), transcriber.batch_size)
    return [transcript for batch in batches for transcript in transcriber.transcribe(batch)]


def _transcribe(
    transcriber: Transcriber, audio: AudioSettings, cache: Cache, chunk: Sequence[tuple[str, Item]]
) -> list[Transcript]:
    clips = [audio.trimmed(read_item(item, audio.rate)) for _, item in chunk]
    transcripts = transcribe_clips(transcriber, clips, audio.rate)
    for (key, _), (text, stress) in zip(chunk, transcripts, strict=True):
        cache.put(
            key,
            {
                "text": np.frombuffer(text.encode(), np.uint8),
                "stress": np.array([] if stress is None else [stress], bool),
            },
        )
    return transcripts


def _unpacked(entry: dict[str, np.ndarray]) -> Transcript:
    return Transcript(entry["text"].tobytes().decode(), *entry["stress"].tolist())
