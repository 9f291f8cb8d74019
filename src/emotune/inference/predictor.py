"""Labelling new recordings and texts with a saved model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from emotune.audio.errors import AudioError
from emotune.audio.inspection import ClipInfo, inspect_clip
from emotune.audio.preparation import AudioSettings
from emotune.audio.reader import from_array
from emotune.corpora.item import MAX_TEXT, TOO_MUCH_TEXT, Item
from emotune.errors import UserError
from emotune.features.examples import Examples
from emotune.features.extraction import compute
from emotune.inference.familiarity import feature_distances
from emotune.inference.inputs import Source, gather
from emotune.inference.layers import has_code, layer_outputs
from emotune.inference.pieces import Channels, Piece, pieces
from emotune.inference.probes import SENTENCES, spoken
from emotune.inference.saved_model import SavedModel
from emotune.inference.sharing import leaders
from emotune.parallel import chunked, map_unordered, using_cores
from emotune.settings import Seconds
from emotune.tasks.classification import Classification
from emotune.tasks.ratings import Ratings
from emotune.terminal import progress
from emotune.text.transcriber import Transcriber
from emotune.text.transcripts import transcribe_clips

if TYPE_CHECKING:
    import pandas as pd

SEGMENT_OVER: Seconds = 30
MIN_CLIPS_PER_SPEAKER = 5
SCORED_TOGETHER = 128

Row = dict[str, Any]


@dataclass
class Analysed:
    piece: Piece
    sound: ClipInfo | None = None
    features: dict[int, list[np.ndarray]] = field(default_factory=dict)
    """The rows of each leading branch that has input."""


class Predictor:
    def __init__(self, saved: SavedModel) -> None:
        self.saved = saved
        self.classes = saved.classifier.task.names
        sources = {branch.features.source for branch in saved.classifier.branches}
        self.reads_audio, self.reads_text = "audio" in sources, "text" in sources
        self.leaders = leaders(saved.classifier)
        self.is_per_speaker = any(branch.per_speaker for branch in saved.classifier.branches)

    @classmethod
    def load(cls, run: str | PathLike[str]) -> Predictor:
        return cls(SavedModel.load(Path(run).expanduser()))

    @cached_property
    def transcriber(self) -> Transcriber | None:
        return self.saved.build_transcriber()

    def predict(
        self,
        inputs: Any = (),
        *,
        texts: Iterable[str] = (),
        segment: bool | None = None,
        channels: Channels = "mix",
        codes: bool = False,
        workers: int | None = None,
    ) -> pd.DataFrame:
        """A row for each clip or text, and for each stretch of speech in a long recording.

        `inputs` is a file, folder, manifest or DataFrame, a `(samples, rate)` pair, a file's bytes, an open file, a
        text, or a list of these. What is passed as `texts` is never taken for a path. `segment` forces or forbids the
        cutting of recordings at their pauses. `channels="separate"` labels each channel as a speaker of its own.
        `codes` adds an autoencoder's code, a column for each value.
        """
        import pandas as pd

        sources = gather(inputs, self.reads_text)
        texts = [texts] if isinstance(texts, str) else texts
        sources += [(Item(text=None if pd.isna(text) else str(text)), None) for text in texts]
        rows = self.rows(sources, segment, codes, workers, channels)
        return pd.DataFrame(rows, columns=self.columns(rows))

    def summary(self) -> dict[str, Any]:
        """What a program that uses the model needs to know."""
        task = self.saved.classifier.task
        reads = ["audio"] * self.reads_audio + ["text"] * self.reads_text
        summary: dict[str, Any] = {"reads": reads, "rate": self.saved.audio.rate}
        if isinstance(task, Ratings):
            return summary | {"targets": task.names, "scales": [(own.lowest, own.highest) for own in task.ranges]}
        if isinstance(task, Classification) and (rule := task.stress):
            summary["stress"] = {"classes": [task.names[place] for place in rule.classes], "threshold": rule.threshold}
        return summary | {"classes": task.names}

    def columns(self, rows: Sequence[Row]) -> list[str]:
        has_text = any(row["text"] is not None for row in rows)
        names = ["path"] * (not has_text or any(row["path"] for row in rows)) + ["text"] * has_text
        names += ["channel"] * any(row["channel"] for row in rows)
        names += ["start", "end", "status", *self.saved.classifier.task.column_names]
        codes = [name for name in max(rows, key=len, default={}) if name.startswith("code_")]
        return list(dict.fromkeys([*names, *["unfamiliar"] * self.reads_audio, "problem", *codes]))

    def rows(
        self,
        sources: Sequence[Source],
        segment: bool | None = None,
        codes: bool = False,
        workers: int | None = None,
        channels: Channels = "mix",
    ) -> list[Row]:
        if channels not in get_args(Channels):
            raise UserError(f"channels={channels} is not allowed. Choose mix or separate.")
        self._check_codes(codes)
        analysed = self._analysed(sources, segment, channels, workers)
        # A speaker's mean needs all of that speaker's clips; otherwise features are dropped as soon as they are scored.
        with using_cores(workers):
            groups = [list(analysed)] if self.is_per_speaker else chunked(analysed, SCORED_TOGETHER)
            rows = [row for group in groups for row in self._scored(group, codes)]
        return sorted(
            rows, key=lambda row: (row["source"], row["start"] if row["is_segment"] else np.inf, row["channel"] or 0)
        )

    def row(self, piece: Piece, codes: bool = False) -> Row:
        """Of sound that is already decoded and cut."""
        return self._scored(self._analyse([piece]), codes)[0]

    def rehearse(self, codes: bool = False) -> Row:
        """Labels a made-up sentence, so that the first real one waits for no import and no weights."""
        self._check_codes(codes)
        piece = Piece(0, Item(text=SENTENCES[0]), spoken(0, self.saved.audio.rate))
        return self._scored(self._analyse([piece]) * (MIN_CLIPS_PER_SPEAKER if self.is_per_speaker else 1), codes)[0]

    def _check_codes(self, codes: bool) -> None:
        if codes and not any(map(has_code, self.saved.classifier.branches)):
            raise UserError("Only an autoencoder model has codes. Leave out codes=true.")

    def _analysed(
        self, sources: Sequence[Source], segment: bool | None, channels: Channels, workers: int | None
    ) -> Iterator[Analysed]:
        longest = self.saved.familiarity.longest if self.saved.familiarity else 0
        segment_over = {None: max(SEGMENT_OVER, longest), True: 0, False: None}[segment]
        branches = self.saved.classifier.branches
        can_fork = [branch.features.warm_up() for branch in branches]
        if self.reads_text and any(item.text is None and (item.path or array) for item, array in sources):
            can_fork.append(self.transcriber is None or self.transcriber.warm_up())
        size = (
            12 if any(item.path or array for item, array in sources) else min(b.features.batch_size for b in branches)
        )
        found = (
            piece
            for index, source in enumerate(sources)
            for piece in self._pieces(index, source, segment_over, channels)
        )
        with progress("Labelling", len(sources) if len(sources) > size else 0) as advance:
            seen: set[int] = set()
            for chunk, results in map_unordered(self._analyse, chunked(found, size), workers if all(can_fork) else 1):
                yield from results
                advance(len({piece.source for piece in chunk} - seen))
                seen.update(piece.source for piece in chunk)

    def _pieces(self, index: int, source: Source, segment_over: Seconds | None, channels: Channels) -> Iterable[Piece]:
        item, array = source
        has_audio, has_text = bool(item.path) or array is not None, self.reads_text and item.text is not None
        if item.problem:
            return [Piece(index, item, error=AudioError(item.problem))]
        if has_text and len(item.text or "") > MAX_TEXT:
            return [Piece(index, item, error=AudioError(TOO_MUCH_TEXT))]
        if has_audio and (self.reads_audio or not has_text):
            return pieces(index, source, self.saved.audio, segment_over, channels)
        lack = "it has no text." if self.reads_text else "it has no recording, and this model reads speech."
        return [
            Piece(
                index,
                item,
                error=None if has_text else AudioError(lack, "too_short" if self.reads_text else "unreadable"),
            )
        ]

    def _analyse(self, chunk: Sequence[Piece]) -> list[Analysed]:
        audio = self.saved.audio
        results, clips, decoded = [Analysed(piece) for piece in chunk], {}, {}
        for index, piece in enumerate(chunk):
            samples, piece.samples = piece.samples, None
            try:
                if samples is not None:
                    clips[index], results[index].sound = inspect_clip(samples, audio)
                    decoded[index] = samples
            except AudioError as error:
                piece.error = error
        unwritten = [index for index in clips if chunk[index].item.text is None] if self.reads_text else []
        if unwritten and self.transcriber:
            transcripts = transcribe_clips(self.transcriber, [clips[index] for index in unwritten], audio.rate)
            for index, transcript in zip(unwritten, transcripts, strict=True):
                chunk[index].item = chunk[index].item.having(text=transcript.text or None)
        texts = {
            index: piece.item.text
            for index, piece in enumerate(chunk)
            if piece.item.text is not None and not piece.error
        }
        for number in dict.fromkeys(self.leaders):
            branch = self.saved.classifier.branches[number]
            inputs: dict[int, Any] = clips if branch.features.source == "audio" else texts
            if inputs is clips and branch.audio != audio:
                inputs = _trimmed_anew(decoded, audio.rate, branch.audio)
            computed = compute(branch.features, branch.audio, list(inputs.values())) if inputs else ()
            for index, rows in zip(inputs, computed, strict=True):
                results[index].features[number] = rows
        for result in results:
            if not result.features and not result.piece.error:
                reason = "no words were heard in it." if self.transcriber else "it has no text, and transcriber=none."
                result.piece.error = AudioError(reason, "no_speech" if self.transcriber else "unreadable")
        return results

    def _scored(self, group: Sequence[Analysed], codes: bool) -> list[Row]:
        classifier, items = self.saved.classifier, np.arange(len(group))
        shared = {}
        for number in dict.fromkeys(self.leaders):
            branch = classifier.branches[number]
            windows = [(row, index) for index, entry in enumerate(group) for row in entry.features.get(number, ())]
            packed = Examples.pack(branch.layout, [row for row, _ in windows], [index for _, index in windows])
            shared[number] = packed.centred_by_speaker(_speakers(group)) if branch.per_speaker else packed
        examples = [shared[number] for number in self.leaders]
        columns = classifier.task.columns(classifier.estimates(examples, items))
        coded = [pair for pair in zip(classifier.branches, examples, strict=True) if codes and has_code(pair[0])]
        if values := [layer_outputs(branch, own, items)["code"] for branch, own in coded if len(own.item)]:
            columns |= {f"code_{unit}": column for unit, column in enumerate(np.hstack(values).T.tolist())}
        distances = feature_distances(classifier, examples, items)
        return [
            self._row(entry, {name: column[index] for name, column in columns.items()}, distances[index])
            for index, entry in enumerate(group)
        ]

    def _row(self, analysed: Analysed, answer: Row, distance: float) -> Row:
        piece = analysed.piece
        row = piece.columns() | {"text": piece.item.text if self.reads_text else None}
        if piece.error:
            return row | {"status": piece.error.status, "problem": str(piece.error)}
        row |= {"status": "ok"} | answer
        if analysed.sound and self.saved.familiarity:
            row["unfamiliar"] = self.saved.familiarity.flags(analysed.sound.quality, distance)
        return row


def _trimmed_anew(decoded: dict[int, np.ndarray], rate: int, audio: AudioSettings) -> dict[int, np.ndarray]:
    """A clip that one branch's settings leave nothing of is judged by the other branches."""
    clips = {}
    for index, samples in decoded.items():
        with suppress(AudioError):
            clips[index] = audio.trimmed(from_array(samples, rate, audio.rate))
    return clips


def _speakers(group: Sequence[Analysed]) -> np.ndarray:
    names = [entry.piece.speaker for entry in group]
    counts = Counter(name for name, entry in zip(names, group, strict=True) if entry.sound)
    if few := [name for name, count in counts.items() if count < MIN_CLIPS_PER_SPEAKER]:
        raise UserError(
            f"With per_speaker=true a model needs {MIN_CLIPS_PER_SPEAKER} or more clips of each speaker, "
            f"but {few[0]} has {counts[few[0]]}. Pass a manifest with a speaker column."
        )
    return np.array(names)
