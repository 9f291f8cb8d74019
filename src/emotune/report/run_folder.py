"""The folder that a run's results go to."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from emotune.errors import UserError

# In the order of publishing: a folder with metrics.json is complete.
RESULTS = ("model", "config.yaml", "best.yaml", "predictions.csv", "skipped.csv", "report.html", "metrics.json")
# The workers of a run that was just killed take a moment to follow it.
LOCK_WAIT_SECONDS = 3


def new_folder() -> Path:
    return Path("outputs", f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{uuid.uuid4().hex[:6]}")


def has_results(folder: Path) -> bool:
    return any((folder / name).exists() for name in RESULTS)


@contextmanager
def claimed(folder: Path, may_replace: bool) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", timeout=LOCK_WAIT_SECONDS)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(f"Another run is writing to {folder}. Wait for it, or choose another output_dir.") from None
    try:
        if has_results(folder) and not may_replace:
            raise UserError(f"{folder} already holds results. Choose another output_dir, or pass overwrite=true.")
        yield
    finally:
        (folder / ".lock").unlink(missing_ok=True)
        lock.release()
        with suppress(OSError):
            folder.rmdir()  # a run that failed early leaves nothing


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Earlier results stay untouched until the new ones are all written. Then only renames are left to do."""
    stage, earlier = folder / ".staged", folder / ".replaced"
    shutil.rmtree(stage, ignore_errors=True)
    stage.mkdir()
    try:
        yield stage
        shutil.rmtree(earlier, ignore_errors=True)
        earlier.mkdir()
        if (folder / "metrics.json").exists():
            (folder / "metrics.json").rename(earlier / "metrics.json")
        for name in RESULTS:
            for source, target in ((folder / name, earlier / name), (stage / name, folder / name)):
                if source.exists():
                    source.rename(target)
        shutil.rmtree(earlier)
    finally:
        shutil.rmtree(stage, ignore_errors=True)
