"""Trackers. They hear of a result only after it is safe on disk, and their failures are reported, not raised."""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from emotune.files import write_csv
from emotune.settings import Settings
from emotune.terminal import say

# Config keys whose values name the user's files or servers.
PRIVATE = ("path", "output_dir", "cache_dir", "storage")
TIMEOUT_SECONDS = 20


class Record(NamedTuple):
    name: str
    config: dict[str, Any]
    summary: dict[str, Any]
    curve: list[dict[str, float]]
    group: str | None = None
    predictions: Sequence[dict[str, Any]] = ()
    """Empty for a trial."""


class Tracker(Settings, frozen=True):
    files: ClassVar[tuple[str, ...]] = ()
    """What it writes in the run's folder under fixed names, which a later run would replace."""

    def send(self, record: Record, folder: Path) -> None:
        """The base class keeps nothing."""

    def close(self, folder: Path) -> None:
        pass


class TrackingSession(NamedTuple):
    send: Callable[[Record], None]
    loggers: Any = None


@contextmanager
def tracking(tracker: Tracker, folder: Path, config: dict[str, Any]) -> Iterator[TrackingSession]:
    """Its `send` gives up for good at the first failure."""
    is_working = True

    def attempt(action: Any, *arguments: Any) -> None:
        nonlocal is_working
        try:
            if is_working:
                action(*arguments, folder)
        except Exception as error:
            is_working = False
            say(f"The tracker failed ({type(error).__name__}: {str(error)[:200]}). The results on disk are safe.")

    try:
        yield TrackingSession(lambda record: attempt(tracker.send, record))
    finally:
        attempt(tracker.close)


class CsvTracker(Tracker, frozen=True):
    files: ClassVar[tuple[str, ...]] = ("curves.csv",)

    def send(self, record: Record, folder: Path) -> None:
        if record.predictions:
            write_csv(folder / "curves.csv", list(record.curve[0]), record.curve)


class WandbTracker(Tracker, frozen=True):
    project: str
    entity: str | None
    log_predictions: bool
    """Also upload each test item's row, with its file name or text."""

    def send(self, record: Record, folder: Path) -> None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        # Metadata would carry the command line, and the console the names of files.
        settings = wandb.Settings(
            silent=True,
            console="off",
            x_disable_meta=True,
            x_disable_stats=True,
            x_disable_machine_info=True,
            x_save_requirements=False,
            disable_git=True,
            save_code=False,
            init_timeout=TIMEOUT_SECONDS,
        )
        config = _without_private(record.config)
        with wandb.init(
            self.entity,
            self.project,
            folder,
            name=record.name,
            group=record.group,
            config=config,
            mode=_mode(),
            settings=settings,
        ) as run:
            for point in record.curve:
                run.log(point)
            run.summary.update(record.summary)
            if rows := record.predictions:
                names, codes = np.unique([(row["label"], row["predicted"]) for row in rows], return_inverse=True)
                true, predicted = codes.reshape(-1, 2).T.tolist()
                run.log({"confusion_matrix": wandb.plot.confusion_matrix(None, true, predicted, names.tolist())})
                if self.log_predictions:
                    run.log({"predictions": wandb.Table(list(rows[0]), [list(map(str, row.values())) for row in rows])})

    def close(self, folder: Path) -> None:
        if wandb := sys.modules.get("wandb"):
            wandb.teardown()
        if any(folder.glob("wandb/offline-run-*")):
            say(f"W&B is offline. To upload: wandb login && wandb sync {folder / 'wandb'}/offline-run-*")


def _mode() -> str:
    """With no key, W&B would prompt or raise instead of going offline."""
    from requests.utils import get_netrc_auth

    has_key = os.environ.get("WANDB_API_KEY") or get_netrc_auth(
        os.environ.get("WANDB_BASE_URL", "https://api.wandb.ai")
    )
    return os.environ.get("WANDB_MODE") or ("online" if has_key else "offline")


def _without_private(config: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _without_private(value) if isinstance(value, Mapping) else value
        for key, value in config.items()
        if key.rpartition(".")[2] not in PRIVATE and not (isinstance(value, str) and Path(value).is_absolute())
    }


def mean_curve(curves: Sequence[Sequence[dict[str, float]]]) -> list[dict[str, float]]:
    points: dict[int, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for curve in curves:
        for step, point in enumerate(curve):
            for key, value in point.items():
                points[step][key].append(value)
    return [{key: float(np.mean(values)) for key, values in point.items()} for point in points.values()]
