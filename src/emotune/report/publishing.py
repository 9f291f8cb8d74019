"""Writing a run's files."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from emotune.evaluation.outcome import Outcome
from emotune.files import write_csv, write_json, write_text
from emotune.report.page import SearchRecord, render
from emotune.report.run_folder import staged


def publish(
    folder: Path,
    outcome: Outcome,
    configs: Mapping[str, str],
    started: float,
    fit_seconds: float,
    search: SearchRecord | None = None,
) -> dict[str, Any]:
    """`started` is the command's `time.perf_counter()`. Returns the metrics."""
    metrics = dict(outcome.metrics)
    if search:
        winner = search.winner
        metrics["search"] = {
            "trials": len(search.rows),
            "winner": winner["number"],
            "uar": winner["value"],
            "default_uar": search.rows[0]["value"],
            "worker_seconds": round(search.workers * search.seconds, 1),
        }
    with staged(folder) as stage:
        outcome.saved_model().save(stage / "model")
        for name, text in configs.items():
            write_text(stage / name, text)
        rows = outcome.prediction_rows()
        write_csv(stage / "predictions.csv", list(rows[0]), rows)
        if skipped := outcome.dataset.skipped:
            write_csv(
                stage / "skipped.csv", ["item", "problem"], ({"item": i.name, "problem": i.problem} for i in skipped)
            )
        before_report = time.perf_counter()
        write_text(stage / "report.html", render(outcome, metrics, search))
        now = time.perf_counter()
        seconds = {
            "features": outcome.dataset.seconds,
            "fit": fit_seconds,
            "report": now - before_report,
            "total": now - started,
        }
        metrics["seconds"] = {name: round(value, 3) for name, value in seconds.items()}
        write_json(stage / "metrics.json", metrics)
    return metrics
