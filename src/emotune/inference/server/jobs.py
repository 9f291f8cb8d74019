"""What a worker process does with requests. They hold sound or text, and never a name of anything to open."""

from collections.abc import Sequence
from functools import cache
from http import HTTPStatus
from itertools import groupby
from typing import NamedTuple

import msgspec
import numpy as np

from emotune.audio.arrays import Samples
from emotune.audio.errors import AudioError, TooLong
from emotune.audio.reader import header, joined, stream
from emotune.corpora.item import Item
from emotune.errors import UserError
from emotune.inference.inputs import Source
from emotune.inference.pieces import Channels
from emotune.inference.predictor import Predictor, Row
from emotune.settings import Seconds


class Job(NamedTuple):
    content: bytes | list[str]
    """A recording, or texts."""
    segment: bool | None = None
    channels: Channels = "mix"

    @property
    def size(self) -> int:
        return len(self.content) if isinstance(self.content, bytes) else sum(map(len, self.content))


class Answer(NamedTuple):
    status: HTTPStatus
    json: bytes

    @classmethod
    def refusal(cls, status: HTTPStatus, reason: str) -> "Answer":
        return cls(status, msgspec.json.encode({"detail": reason}))


@cache
def loaded(run: str) -> Predictor:
    """A forked worker finds it loaded."""
    predictor = Predictor.load(run)
    predictor.rehearse()
    return predictor


def answers(run: str, jobs: Sequence[Job], longest: Seconds) -> list[Answer]:
    """The jobs have the same options. They are labelled together, which changes no row."""
    predictor, rate = loaded(run), loaded(run).saved.audio.rate
    found: dict[int, Answer] = {}
    sources: list[Source] = []
    owners: list[int] = []
    for number, job in enumerate(jobs):
        try:
            sources += _sources(job, rate, longest)
        except TooLong:
            found[number] = Answer.refusal(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The sound lasts over {longest:g} s in all. Send it in parts."
            )
        except AudioError as error:
            found[number] = _unusable(str(error))
        owners += [number] * (len(sources) - len(owners))
    try:
        rows = predictor.rows(sources, jobs[0].segment, channels=jobs[0].channels)
    except UserError as error:
        if len(jobs) > 1:  # one request's fault is not the others'
            return [answer for job in jobs for answer in answers(run, [job], longest)]
        return [Answer.refusal(HTTPStatus.UNPROCESSABLE_ENTITY, str(error))]
    for number, own in groupby(rows, lambda row: owners[row["source"]]):
        found[number] = _table(predictor, list(own))
    return [found[number] for number in range(len(jobs))]


def _sources(job: Job, rate: int, longest: Seconds) -> list[Source]:
    """A recording is decoded first, so that one whose header hides its length is refused before any is labelled."""
    if not isinstance(job.content, bytes):
        return [(Item(text=text), None) for text in job.content]
    channels = [*range(header(job.content).channels)] if job.channels == "separate" else [None]
    decoded = [joined(stream(job.content, rate, limit=longest / len(channels), channel=own)) for own in channels]
    return [(Item(), Samples(np.stack(decoded), rate))]


def _unusable(problem: str) -> Answer:
    return Answer.refusal(HTTPStatus.UNPROCESSABLE_ENTITY, f"The body cannot be used: {problem}")


def _table(predictor: Predictor, rows: list[Row]) -> Answer:
    if rows[0]["status"] == "unreadable":
        return _unusable(rows[0]["problem"])
    columns = predictor.columns(rows)
    return Answer(HTTPStatus.OK, msgspec.json.encode([{name: row.get(name) for name in columns} for row in rows]))
