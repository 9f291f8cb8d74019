"""The steps that `train` and `sweep` both end with."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emotune.cache import Cache, fingerprint
from emotune.cli.config import Config, as_yaml
from emotune.cli.hydra_app import flattened
from emotune.evaluation.dataset import Dataset
from emotune.report.summary import print_summary
from emotune.report.tracking import Record, mean_curve

if TYPE_CHECKING:
    from emotune.evaluation.outcome import Outcome


@contextmanager
def checkpoints_for(dataset: Dataset, config: Config) -> Iterator[Cache]:
    """Kept only if the run does not finish."""
    checkpoints = dataset.workspace.cache.section("checkpoints").section(fingerprint(as_yaml(config)))
    yield checkpoints
    checkpoints.clear()


def conclude(
    folder: Path,
    config: Config,
    outcome: Outcome,
    metrics: dict[str, Any],
    send: Callable[[Record], None],
    group: str | None = None,
) -> None:
    print_summary(metrics)
    print(f"Results: {folder}", flush=True)
    curve = mean_curve([fit.curve for result in outcome.results for fit in result.fits[0]])
    send(Record(folder.name, config, flattened(metrics), curve, group, outcome.prediction_rows()))
