"""What can be wrong with a recording."""

from typing import Literal

from emotune.errors import UserError

MAX_CHANNELS = 16
MIN_RATE, MAX_RATE = 4_000, 384_000

Status = Literal["ok", "no_speech", "too_short", "unreadable"]


class AudioError(UserError):
    """The message continues a sentence that begins with the recording's name."""

    def __init__(self, message: str, status: Status = "unreadable") -> None:
        super().__init__(message)
        self.status = status


class TooLong(AudioError):
    """The recording lasts longer than its reader was told to allow."""


def check_format(channels: int, rate: int) -> None:
    if channels > MAX_CHANNELS:
        raise AudioError(f"it has {channels} channels; the limit is {MAX_CHANNELS}. Mix it down.")
    if not MIN_RATE <= rate <= MAX_RATE:
        raise AudioError(f"its rate is {rate} Hz; the limits are {MIN_RATE} and {MAX_RATE}. Resample it.")
