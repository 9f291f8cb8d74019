"""Runs side by side."""

import csv
import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from emotune.errors import UserError
from emotune.evaluation.intervals import bootstrap_uar
from emotune.report.summary import interval, percent, protocol
from emotune.tasks.scores import uar

Answers = dict[tuple[Any, ...], dict[str, str]]


def compare(runs: Sequence[Path]) -> list[list[str]]:
    """A table with each run's scores and its paired difference from the first."""
    loaded = [_load(run) for run in runs]
    rows = [["run", "UAR", "95% interval", "accuracy", "UAR against the first (paired 95%)", "protocol"]]
    for index, (run, (metrics, answers)) in enumerate(zip(runs, loaded, strict=True)):
        test, how = metrics["test"], metrics["protocol"]
        marks = ["synthetic"] * how["synthetic"] + ["proxy labels"] * (how["labels"] == "proxy")
        marks += ["per-speaker normalisation"] * how["per_speaker_normalisation"]
        difference = _difference(loaded[0][1], answers) if index else ""
        rows.append(
            [
                str(run),
                percent(test["uar"]),
                interval(test),
                percent(test["accuracy"]),
                difference,
                "; ".join([protocol(metrics), *marks]),
            ]
        )
    return rows


def _load(run: Path) -> tuple[dict[str, Any], Answers]:
    try:
        metrics = json.loads((run / "metrics.json").read_bytes())
        with (run / "predictions.csv").open(newline="", encoding="utf-8") as file:
            rows = list(csv.DictReader(file))
    except (OSError, ValueError):
        raise UserError(f"{run} is not a finished run: it needs metrics.json and predictions.csv.") from None
    answers, seen = {}, Counter[tuple[Any, ...]]()
    for row in rows:  # by file name, since a corpus may lie elsewhere on another machine
        key = Path(row["path"]).name if row.get("path") else row["text"], row.get("start"), row["speaker"], row["label"]
        answers[*key, seen[key]] = row
        seen[key] += 1
    return metrics, answers


def _difference(first: Answers, second: Answers) -> str:
    if first.keys() != second.keys():
        return "other test items, so not paired"
    names = [[row["label"], row["predicted"], second[key]["predicted"]] for key, row in first.items()]
    labels, *predicted = np.unique(names, return_inverse=True)[1].reshape(-1, 3).T
    resampled, unit = bootstrap_uar(labels, np.array(predicted) == labels, [row["speaker"] for row in first.values()])
    low, high = 100 * np.percentile(resampled[1] - resampled[0], [2.5, 97.5])
    return (
        f"{100 * (uar(labels, predicted[1]) - uar(labels, predicted[0])):+.1f} ({low:+.1f} to {high:+.1f}, over {unit})"
    )
