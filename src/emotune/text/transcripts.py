"""Transcribing a corpus's recordings, once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from emotune.audio.inspection import ClipInfo, ClipRequest
from emotune.audio.preparation import AudioSettings
from emotune.audio.reader import from_array
from emotune.cache import Arrays, fingerprint
from emotune.corpora.item import Item
from emotune.parallel import chunked
from emotune.text.transcriber import RATE, Transcriber, Transcript
from emotune.workspace import CachedWork, Workspace


def transcribe_items(
    transcriber: Transcriber, audio: AudioSettings, recordings: Sequence[tuple[Item, ClipInfo]], workspace: Workspace
) -> list[Transcript]:
    settings = fingerprint(transcriber.identity())
    keys = [fingerprint(settings, info.fingerprint) for _, info in recordings]
    by_length = sorted(zip(keys, recordings, strict=True), key=lambda pair: (pair[1][1].seconds, pair[0]))
    requests = {key: ClipRequest.of(item, info, workspace) for key, (item, info) in by_length}
    found = {key: text for key, text, _ in workspace.map(_Transcription(transcriber, audio), requests, "transcripts")}
    return [found[key] for key in keys]


def transcribe_clips(transcriber: Transcriber, clips: Sequence[np.ndarray], rate: int) -> list[Transcript]:
    batches = chunked((from_array(clip, rate, RATE) for clip in clips), transcriber.batch_size)
    return [transcript for batch in batches for transcript in transcriber.transcribe(batch)]


@dataclass(frozen=True)
class _Transcription(CachedWork[ClipRequest, Transcript]):
    transcriber: Transcriber
    audio: AudioSettings

    title = "Transcribing"

    @property
    def batch_size(self) -> int:
        return self.transcriber.batch_size

    def warm_up(self) -> bool:
        return self.transcriber.warm_up()

    def compute(self, requests: Sequence[ClipRequest]) -> list[Transcript]:
        return transcribe_clips(self.transcriber, [clip.trimmed(self.audio) for clip in requests], self.audio.rate)

    def packed(self, result: Transcript) -> Arrays:
        stress = np.array([] if result.stress is None else [result.stress], bool)
        return {"text": np.frombuffer(result.text.encode(), np.uint8), "stress": stress}

    def unpacked(self, entry: Arrays) -> Transcript:
        return Transcript(entry["text"].tobytes().decode(), *entry["stress"].tolist())
