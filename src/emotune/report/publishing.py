"""Writing a run's files."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from emotune.evaluation.results import Results
from emotune.evaluation.saving import saved_model
from emotune.files import write_csv, write_json, write_text
from emotune.report.run_folder import METRICS, staged
from emotune.report.run_page import write_report
from emotune.report.search_section import SearchRecord
from emotune.terminal import say


def publish(
    folder: Path,
    results: Results,
    metrics: dict[str, Any],
    configs: Mapping[str, str],
    started: float,
    search: SearchRecord | None,
    with_figures: bool,
) -> None:
    """Completes `metrics["seconds"]`. `started` is the command's `time.perf_counter()`."""
    with staged(folder) as stage:
        saved_model(results).save(stage / "model")
        for name, text in configs.items():
            write_text(stage / name, text)
        rows = results.prediction_rows()
        write_csv(stage / "predictions.csv", list(rows[0]), rows)
        if skipped := results.dataset.skipped:
            write_csv(
                stage / "skipped.csv", ["item", "problem"], ({"item": i.name, "problem": i.problem} for i in skipped)
            )
        before_report = time.perf_counter()
        try:
            write_report(stage, results, metrics, search, with_figures)
        except Exception as error:  # whatever goes wrong in a picture, the model is worth more
            say(f"The report could not be drawn ({type(error).__name__}: {error}). The other results are saved.")
        now = time.perf_counter()
        seconds = metrics["seconds"] | {"report": now - before_report, "total": now - started}
        metrics["seconds"] = {name: round(value, 3) for name, value in seconds.items()}
        write_json(stage / METRICS, metrics)
