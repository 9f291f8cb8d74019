"""Finding finished runs, and reading back what they stored."""

import csv
import json
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from emotune.corpora.speakers import speaker_key
from emotune.errors import UserError
from emotune.inference.migrations import migrated_config
from emotune.report.run_folder import METRICS, SWEEP_NAME
from emotune.report.summary import metric_of
from emotune.settings import flattened

SIGNS_OF_A_RUN = {METRICS, "predictions.csv", "trials.csv", ".lock", SWEEP_NAME}


class ScoredItem(NamedTuple):
    name: str
    """The text or the file's name, since a corpus may lie elsewhere on another machine."""
    start: str | None
    speaker: str | None
    labels: tuple[str, ...]
    """Its class, or its rating for each target."""
    repeat: int


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    metrics: dict[str, Any]
    predictions: dict[ScoredItem, dict[str, str]]
    settings: dict[str, Any]
    """By dotted key. For a sweep, those of its winner."""

    @classmethod
    def at(cls, folder: Path) -> "StoredRun":
        try:
            metrics = json.loads((folder / METRICS).read_bytes())
            if metric_of(metrics) not in metrics["test"] or "protocol" not in metrics:
                raise ValueError
            return cls(folder, metrics, _predictions(folder, metrics["data"].get("targets", [])), _settings(folder))
        except (OSError, ValueError, KeyError, TypeError, csv.Error):
            raise UserError(f"{folder} is not a finished run: it needs {METRICS} and predictions.csv.") from None

    @property
    def date(self) -> str:
        """A run that does not state its date has that of its files."""
        stated = self.metrics.get("run", {}).get("date")
        written = datetime.fromtimestamp((self.folder / METRICS).stat().st_mtime)
        return (stated or written.isoformat()).replace("T", " ")[:16]


def run_folders(root: Path) -> Iterator[Path]:
    """The folders at or below `root` that a run has written to, finished or not."""
    for folder, children, files in os.walk(root):
        children[:] = sorted(child for child in children if not child.startswith("."))
        if SIGNS_OF_A_RUN & {*files}:
            yield Path(folder)


def _predictions(folder: Path, targets: list[str]) -> dict[ScoredItem, dict[str, str]]:
    rows, seen = {}, Counter[tuple[Any, ...]]()
    with (folder / "predictions.csv").open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            name = Path(row["path"]).name if row.get("path") else row["text"]
            labels = tuple(f"{target}={row[target]}" for target in sorted(targets)) or (row["label"],)
            key = name, row.get("start"), speaker_key(row["speaker"]), labels
            rows[ScoredItem(*key, seen[key])] = row
            seen[key] += 1
    answers = [f"predicted_{target}" for target in targets] or ["predicted"]
    if not rows or not all(row[answer] for row in rows.values() for answer in answers):
        raise ValueError
    return rows


def _settings(folder: Path) -> dict[str, Any]:
    """The scores of a run whose config is lost can still be compared."""
    best = folder / "best.yaml"
    try:
        return flattened(
            migrated_config(yaml.safe_load((best if best.exists() else folder / "config.yaml").read_bytes()))
        )
    except (OSError, yaml.YAMLError, AttributeError, KeyError, UserError):
        return {}
