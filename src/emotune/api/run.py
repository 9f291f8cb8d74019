"""A finished run."""

from __future__ import annotations

import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emotune.files import unguard
from emotune.report.run_folder import METRICS
from emotune.report.summary import headline

if TYPE_CHECKING:
    import pandas as pd

    from emotune.inference.predictor import Predictor


def read_rows(table: Path, numeric: Collection[str]) -> pd.DataFrame:
    """Names such as `03` and `NA` stay text."""
    import pandas as pd

    rows = pd.read_csv(table, dtype=str, keep_default_na=False, na_values=[""]).rename(columns=unguard)
    for name in rows:
        rows[name] = pd.to_numeric(rows[name]) if name in numeric else rows[name].map(unguard, na_action="ignore")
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
        probabilities = (f"p_{name}" for name in (*self.metrics["data"]["trained_classes"], "stress"))
        return read_rows(self.folder / "predictions.csv", {"start", "end", "fold", *probabilities})

    @cached_property
    def model(self) -> Predictor:
        from emotune.inference.predictor import Predictor

        return Predictor.load(self.folder)

    def predict(self, inputs: Any = (), **options: Any) -> pd.DataFrame:
        """As `emotune.load(folder).predict`."""
        return self.model.predict(inputs, **options)

    def __repr__(self) -> str:
        return f"<Run in {self.folder}. {headline(self.metrics)}>"
