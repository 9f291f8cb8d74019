"""The folder that a run's results go to. Only what emotune itself wrote there is ever replaced."""

import json
import shutil
import uuid
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from emotune.cache import file_fingerprint
from emotune.errors import UserError
from emotune.files import write_json, write_text
from emotune.terminal import say

METRICS = "metrics.json"
RESULTS = ("model", "config.yaml", "predictions.csv", "skipped.csv", "report.html", "figures", "tables", METRICS)
SWEEP_RESULTS = (*RESULTS, "best.yaml")
# A check and a run may share a folder, and neither replaces the other.
CHECK_RESULTS = ("check.json", "suspects.csv", "check.html")
# A sweep keeps changing these, so its name file vouches for them in place of a checksum.
SWEEP_NAME = ".sweep"
STUDY_FILES = ("trials.csv", "study.db", "study.db-journal", ".jobs", ".locks", ".trials", ".workers.json", SWEEP_NAME)
# Users keep files of their own in folders of these names, which are left alone.
SHARED_FOLDERS = {"figures", "tables"}
LIGHTNING_FOLDER = "lightning"
CHECKSUMS = ".written.json"
FILE_MANAGER_LITTER = (".DS_Store", "Thumbs.db")
# The workers of a run that was just killed take a moment to follow it.
LOCK_WAIT_SECONDS = 3


def new_folder() -> Path:
    return Path("outputs", f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{uuid.uuid4().hex[:6]}")


@contextmanager
def claimed(folder: Path, names: Collection[str], may_replace: bool, inputs: Iterable[Path] = ()) -> Iterator[None]:
    """Holds the folder for a command that will write `names`, once it is sure that nothing would be lost."""
    folder.mkdir(parents=True, exist_ok=True)
    lock_file = folder / ".lock"
    lock = FileLock(lock_file, timeout=LOCK_WAIT_SECONDS)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(f"Another run is writing to {folder}. Wait for it, or choose another output_dir.") from None
    try:
        _require_room(folder, names, may_replace, inputs)
        yield
    finally:
        lock.release()
        with suppress(OSError):  # on Windows, if the next run holds it already
            lock_file.unlink(missing_ok=True)
            folder.rmdir()  # a run that failed early leaves nothing


def _require_room(folder: Path, names: Collection[str], may_replace: bool, inputs: Iterable[Path]) -> None:
    own = _of_same_command(_own_results(folder) | _own_study(folder), names)
    if foreign := [file for file in _files(folder, {*names} - SHARED_FOLDERS) if file not in own]:
        raise UserError(
            f"{foreign[0]} is in the way, and emotune did not write it as it is now. "
            "Choose another output_dir, or move it."
        )
    replaced = {(folder / file.relative_to(folder).parts[0]).resolve() for file in own}
    for source in inputs:
        if replaced & {source.resolve(), *source.resolve().parents}:
            raise UserError(f"This run reads {source}, which its results would replace. Choose another output_dir.")
    if own and not may_replace:
        raise UserError(f"{folder} already holds results. Choose another output_dir, or pass overwrite=true.")


def sweep_name(folder: Path) -> str | None:
    return (folder / SWEEP_NAME).read_text(encoding="utf-8") if (folder / SWEEP_NAME).is_file() else None


def begin_sweep(folder: Path, name: str) -> None:
    remove_study(folder)
    write_text(folder / SWEEP_NAME, name)


def remove_study(folder: Path) -> None:
    _remove(folder, sorted(_own_study(folder), key=lambda file: file.name == SWEEP_NAME))


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Earlier results stay untouched until the new ones are all written. A folder with metrics.json is complete."""
    stage = folder / ".staged"
    shutil.rmtree(stage, ignore_errors=True)
    stage.mkdir()
    try:
        yield stage
        files = sorted(_files(stage, ["."]), key=lambda file: file.name == METRICS)
        earlier = _of_same_command(own := _own_results(folder), [file.name for file in files])
        checksums = _checksums(stage, files)
        # Both generations stay recognisable, should the process be killed among the renames.
        write_json(folder / CHECKSUMS, _checksums(folder, own) + checksums)
        _remove(folder, sorted(earlier, key=lambda file: file.name != METRICS))
        for file in files:
            target = folder / file.relative_to(stage)
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.exists():
                kept = target.rename(target.with_stem(f"{target.stem}_{uuid.uuid4().hex[:6]}"))
                say(f"{target} is not as emotune wrote it, so it is kept as {kept.name}.")
            file.rename(target)
    finally:
        shutil.rmtree(stage, ignore_errors=True)


@contextmanager
def adopting(folder: Path, names: Collection[str]) -> Iterator[None]:
    """Counts what trackers and callbacks write under these names among the run's own files."""
    before = {(file, file.lstat().st_mtime_ns) for file in _files(folder, names)}
    yield
    if written := {file for file in _files(folder, names) if (file, file.lstat().st_mtime_ns) not in before}:
        write_json(folder / CHECKSUMS, _checksums(folder, _own_results(folder) | written))


def _files(folder: Path, names: Iterable[str]) -> list[Path]:
    found = (path for name in names for path in (folder / name, *sorted((folder / name).rglob("*"))))
    return [path for path in found if (path.is_symlink() or path.is_file()) and path.name not in FILE_MANAGER_LITTER]


def _checksums(folder: Path, files: Iterable[Path]) -> list[list[str]]:
    return [[file.relative_to(folder).as_posix(), file_fingerprint(file)] for file in files]


def _of_same_command(files: Iterable[Path], names: Collection[str]) -> set[Path]:
    return {file for file in files if (file.name in CHECK_RESULTS) == (CHECK_RESULTS[0] in names)}


def _own_study(folder: Path) -> set[Path]:
    return set(_files(folder, STUDY_FILES)) if sweep_name(folder) else set()


def _own_results(folder: Path) -> set[Path]:
    try:
        if (folder / CHECKSUMS).exists():
            listed = [(folder / name, checksum) for name, checksum in json.loads((folder / CHECKSUMS).read_bytes())]
            inside = [
                pair for pair in listed if pair[0].is_file() and pair[0].resolve().is_relative_to(folder.resolve())
            ]
            return {file for file, checksum in inside if file_fingerprint(file) == checksum}
        # A run that was copied without its hidden files, or that predates them, is known by its metrics and its model.
        metrics, model = (json.loads((folder / name).read_bytes()) for name in (METRICS, "model/model.json"))
        in_model = {folder / "model" / name for name in (*model["files"], "model.json")}
        beside = [
            name
            for name in (SWEEP_RESULTS if "search" in metrics else RESULTS)
            if name not in {"model", *SHARED_FOLDERS}
        ]
        return {*_files(folder, beside), *in_model.intersection(_files(folder, ["model"]))}
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return set()


def _remove(folder: Path, files: Iterable[Path]) -> None:
    for file in files:
        file.unlink(missing_ok=True)
        with suppress(OSError):
            for parent in file.relative_to(folder).parents[:-1]:
                (folder / parent).rmdir()
