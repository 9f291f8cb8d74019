"""Labelling a stream, utterance by utterance."""

import io
from collections.abc import Iterable, Iterator

import numpy as np

from emotune.audio.live import Utterances, Whole, live_blocks
from emotune.corpora.item import Item
from emotune.errors import UserError
from emotune.inference.pieces import Channels, Piece
from emotune.inference.predictor import Predictor, Row
from emotune.settings import Seconds


class LiveRows:
    """A row for each utterance, as it ends, in memory that does not grow with the stream."""

    def __init__(self, predictor: Predictor, channels: Channels, codes: bool, segment: bool | None = None) -> None:
        if predictor.is_per_speaker:
            raise UserError(
                "With per_speaker=true a model needs all of a speaker's clips before it labels one. "
                "Record to a file and label that, or train with per_speaker=false."
            )
        self.predictor, self.is_separate, self.codes = predictor, channels == "separate", codes
        self.listener = Whole if segment is False else Utterances
        self.listeners: list[Utterances | Whole] = []
        if predictor.reads_text and predictor.transcriber:
            predictor.transcriber.warm_up()
        sample = predictor.rehearse(codes) | {"channel": self.is_separate}
        self.columns = [name for name in predictor.columns([sample]) if name != "path"]

    def of(self, file: io.RawIOBase, raw_rate: int | None = None) -> Iterator[Row]:
        audio = self.predictor.saved.audio
        for blocks in live_blocks(file, audio.rate, self.is_separate, raw_rate):
            self.listeners = self.listeners or [self.listener(audio) for _ in blocks]
            yield from self._rows(own.feed(block) for own, block in zip(self.listeners, blocks, strict=True))

    def last(self) -> Iterator[Row]:
        """Of what was being said when the stream ended."""
        return self._rows(own.finish() for own in self.listeners)

    def _rows(self, by_channel: Iterable[Iterable[tuple[Seconds, np.ndarray]]]) -> Iterator[Row]:
        for channel, utterances in enumerate(by_channel, 1):
            for start, samples in utterances:
                item = Item(start=start, end=start + len(samples) / self.predictor.saved.audio.rate)
                piece = Piece(0, item, samples, is_segment=True, channel=channel if self.is_separate else None)
                yield self.predictor.row(piece, self.codes)
