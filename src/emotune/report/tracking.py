"""The trackers that `logger=` chooses among."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

from emotune.files import write_csv
from emotune.report.session import Record, TrackingSession, mean_curve
from emotune.report.wandb_session import WandbSession
from emotune.settings import Settings
from emotune.training.loggers import Loggers

__all__ = ["Record", "Tracker", "TrackingSession", "mean_curve", "tracking"]


class Tracker(Settings, frozen=True):
    """The base class keeps nothing."""

    files: ClassVar[tuple[str, ...]] = ()
    """What it writes in the run's folder under fixed names, which a later run would replace."""

    needs_trainer: ClassVar[bool] = False

    def session(self, folder: Path, config: dict[str, Any]) -> TrackingSession:
        return TrackingSession(Loggers(folder))


@contextmanager
def tracking(tracker: Tracker, folder: Path, config: dict[str, Any]) -> Iterator[TrackingSession]:
    session = tracker.session(folder, config)
    try:
        yield session
    finally:
        session.attempt(session.close)


class CsvTracker(Tracker, frozen=True):
    files: ClassVar[tuple[str, ...]] = ("curves.csv",)

    def session(self, folder: Path, config: dict[str, Any]) -> TrackingSession:
        return CsvSession(Loggers(folder))


class CsvSession(TrackingSession):
    def write(self, record: Record) -> None:
        if record.predictions:
            write_csv(self.loggers.run_folder / "curves.csv", list(record.curve[0]), record.curve)


class TensorBoardTracker(Tracker, frozen=True):
    needs_trainer: ClassVar[bool] = True

    def session(self, folder: Path, config: dict[str, Any]) -> TrackingSession:
        return TrackingSession(TensorBoardLoggers(folder))


class TensorBoardLoggers(Loggers):
    needs_trainer = True

    def lightning_loggers(self, fit: str) -> list[Any]:
        from pytorch_lightning.loggers import TensorBoardLogger

        return [TensorBoardLogger(self.folder(fit).parent, name="", version=fit, default_hp_metric=False)]


class WandbTracker(Tracker, frozen=True):
    project: str
    entity: str | None
    log_predictions: bool
    """Also upload each test item's row, with its file name or text."""

    def session(self, folder: Path, config: dict[str, Any]) -> TrackingSession:
        return WandbSession(folder, config, self.project, self.entity, self.log_predictions)
