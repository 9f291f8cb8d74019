"""What a transcription back end provides."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from emotune.settings import Settings, describe

RATE = 16_000


class Transcript(NamedTuple):
    text: str
    """Empty when no words were heard."""
    stress: bool | None = None


class Transcriber(Settings, frozen=True):
    batch_size: ClassVar[int] = 1

    def transcribe(self, clips: Sequence[np.ndarray]) -> list[Transcript]:
        """Clips are mono, at `RATE`."""
        raise NotImplementedError

    def identity(self) -> Any:
        """What cached transcripts are keyed by."""
        return describe(self)

    def pinned(self) -> Self:
        return self

    def warm_up(self) -> bool:
        """Load what forked workers should share. Returns False if workers must not be used."""
        return False
