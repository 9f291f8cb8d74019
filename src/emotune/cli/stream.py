"""`emotune predict input=-`"""

import io
import os
import signal
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from emotune.audio.errors import AudioError
from emotune.errors import UserError
from emotune.files import print_csv, write_table
from emotune.inference.live import LiveRows
from emotune.inference.pieces import Channels
from emotune.inference.predictor import Predictor, Row
from emotune.terminal import say


def label_stream(
    predictor: Predictor, output: Path | None, rate: int | None, segment: bool | None, channels: Channels, codes: bool
) -> None:
    if os.isatty(0):
        raise UserError("input=- reads sound from a pipe. Put a recorder before it: ffmpeg ... -f wav - | emotune ...")
    live, faults = LiveRows(predictor, channels, codes, segment), list[UserError]()

    def rows() -> Iterator[Row]:
        """A fault ends the stream like its end, so that `output` keeps what came before."""
        try:
            yield from live.of(io.FileIO(0, closefd=False), rate)  # unbuffered: a read gives what has arrived
        except UserError as error:
            faults.append(UserError(f"Standard input: {error}") if isinstance(error, AudioError) else error)
        yield from live.last()

    say("Listening. Ctrl-C stops.")
    with _ended_by_signals():
        printed = _printed(live.columns, rows())
        if output:
            write_table(output, live.columns, printed)
            say(f"Wrote {output}")
        else:
            deque(printed, 0)
    if faults:
        raise faults[0]


def _printed(columns: list[str], rows: Iterator[Row]) -> Iterator[Row]:
    """Prints each row as it passes. It ends early when the reader has gone, as `head` does."""
    header = _lines(columns, [])
    try:
        print(header, end="", flush=True)
        for row in rows:
            yield row
            print(_lines(columns, [row]).removeprefix(header), end="", flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush would fail too


def _lines(columns: list[str], rows: list[Row]) -> str:
    print_csv(text := io.StringIO(), columns, rows)
    return text.getvalue()


@contextmanager
def _ended_by_signals() -> Iterator[None]:
    """Ctrl-C is a live stream's usual end. It becomes the end of the input, so the last utterance is labelled too."""

    def end_input(number: int, frame: object) -> None:
        signal.signal(number, before[signal.Signals(number)])  # a second one interrupts
        with Path(os.devnull).open("rb") as nothing:
            os.dup2(nothing.fileno(), 0)

    before = {number: signal.signal(number, end_input) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
