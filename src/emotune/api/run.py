"""A finished run."""

from __future__ import annotations

import json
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

NUMERIC_COLUMNS = ("start", "end", "fold")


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
        """A row for each test item. Names such as `03` and `NA` stay text."""
        import pandas as pd

        table = pd.read_csv(self.folder / "predictions.csv", dtype=str, keep_default_na=False, na_values=[""])
        for name in table:
            is_numeric = name in NUMERIC_COLUMNS or name.startswith("p_")
            table[name] = pd.to_numeric(table[name]) if is_numeric else table[name].map(unguard, na_action="ignore")
        return table

    @cached_property
    def model(self) -> Predictor:
        from emotune.inference.predictor import Predictor

        return Predictor.load(self.folder)

    def predict(self, inputs: Any = (), **options: Any) -> pd.DataFrame:
        """As `emotune.load(folder).predict`."""
        return self.model.predict(inputs, **options)

    def __repr__(self) -> str:
        return f"<Run in {self.folder}. {headline(self.metrics)}>"
