"""Where a run's fits leave their traces. `report.tracking` provides the kinds."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

FITS_FOLDER = "lightning"


class Loggers:
    """Copies of it reach worker processes. The base class only names the fits and gives each a folder."""

    needs_trainer: ClassVar[bool] = False
    is_live: ClassVar[bool] = False
    """Whether `log` wants each epoch's metrics."""

    def __init__(self, run_folder: Path) -> None:
        self.run_folder = run_folder.absolute()
        self._counts: Counter[str] = Counter()

    def new_fit(self, kind: str) -> str:
        """A name for a fit that is about to start. This is called in the run's own process."""
        self._counts[kind] += 1
        return f"{kind}_{self._counts[kind]}"

    def folder(self, fit: str) -> Path:
        return self.run_folder / FITS_FOLDER / fit

    def log(self, fit: str, metrics: Mapping[str, float]) -> None:
        pass

    def lightning_loggers(self, fit: str) -> list[Any]:
        return []
