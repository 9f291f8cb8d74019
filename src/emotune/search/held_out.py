"""Each complete trial's out-of-fold logits, kept in the sweep's folder for choosing among the trials."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from emotune.files import atomic

FOLDER = ".trials"


@dataclass(frozen=True)
class HeldOut:
    """The items that one study's trials were validated on, in the order of their logits."""

    folder: Path
    part: str
    labels: np.ndarray
    groups: np.ndarray
    """Equal for items that are not independent evidence, such as a speaker's."""
    items: np.ndarray
    shown: np.ndarray | None = None
    """Which of the stored rows these are, if not all."""

    def among(self, items: np.ndarray) -> "HeldOut":
        shown = np.isin(self.items, items)
        return HeldOut(self.folder, self.part, self.labels[shown], self.groups[shown], self.items[shown], shown)

    def keep(self, number: int, logits: np.ndarray) -> None:
        with atomic(self._file(number)) as scratch, scratch.open("wb") as file:
            np.save(file, logits.astype(np.float32))

    def logits(self, number: int) -> np.ndarray:
        logits = np.load(self._file(number))
        return logits if self.shown is None else logits[self.shown]

    def _file(self, number: int) -> Path:
        return self.folder / FOLDER / f"{self.part}-{number}.npy"
