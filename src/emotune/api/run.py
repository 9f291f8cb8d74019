"""A finished run."""

from __future__ import annotations

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emotune.errors import UserError
from emotune.files import unguard
from emotune.report.run_folder import METRICS
from emotune.report.summary import headline
from emotune.tasks.ratings import PREFIXES

if TYPE_CHECKING:
    import pandas as pd

    from emotune.inference.predictor import Predictor


def read_rows(table: Path, numeric: Collection[str]) -> pd.DataFrame:
    """Names such as `03` and `NA` stay text."""
    import pandas as pd

    rows = pd.read_csv(table, dtype=str, keep_default_na=False, na_values=[""]).rename(columns=unguard)
    for name in rows:
        rows[name] = rows[name].map(unguard, na_action="ignore")
        with suppress(ValueError):  # a user's own column may bear such a name
            rows[name] = pd.to_numeric(rows[name]) if name in numeric else rows[name]
    return rows


@dataclass(frozen=True, repr=False)
class Run:
    folder: Path
    metrics: dict[str, Any]
    """As `metrics.json`."""

    @classmethod
    def at(cls, folder: Path) -> Run:
        return cls(folder.absolute(), json.loads((folder / METRICS).read_bytes()))

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A row for each test item."""
        classes, targets = (self.metrics["data"].get(key, ()) for key in ("trained_classes", "targets"))
        numeric = {"start", "end", "fold", *(f"p_{name}" for name in (*classes, "stress")), *targets}
        numeric |= {f"{prefix}_{name}" for prefix in PREFIXES for name in targets}
        return read_rows(self._own_folder / "predictions.csv", numeric)

    @cached_property
    def model(self) -> Predictor:
        from emotune.inference.predictor import Predictor

        return Predictor.load(self._own_folder)

    def predict(self, inputs: Any = (), **options: Any) -> pd.DataFrame:
        """As `emotune.load(folder).predict`."""
        return self.model.predict(inputs, **options)

    @property
    def _own_folder(self) -> Path:
        if Run.at(self.folder).metrics["seconds"] != self.metrics["seconds"]:
            raise UserError(f"A later run has replaced this one in {self.folder}. Give each run its own output_dir.")
        return self.folder

    def __repr__(self) -> str:
        return f"<Run in {self.folder}. {headline(self.metrics)}>"
