"""Weights & Biases. It resolves its own mode and credentials, and is told nothing that is private."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from shlex import quote
from typing import Any

import numpy as np

from emotune.report.live_curves import LiveCurves
from emotune.report.session import Record, TrackingSession, mean_curve
from emotune.terminal import say

# Keys whose values name the user's files, servers or secrets.
PRIVATE_KEY = re.compile(r"(path|dir|root|file|filename|storage|url|token|api_key|password)$")
PATH_START = re.compile(r"[/\\~]|\.\.?[/\\]|[A-Za-z]:[/\\]|\w+://")
INIT_SECONDS, FINISH_SECONDS = 20, 60
SERVICE = "WANDB_SERVICE"
QUIET = {"WANDB_ERROR_REPORTING": "false", "WANDB_SILENT": "true"}


class WandbSession(TrackingSession):
    """A run's W&B run opens with its first network, so that the curves are live. Each trial has a run of its own."""

    loggers: LiveCurves

    def __init__(self, folder: Path, config: dict[str, Any], project: str, entity: str | None, log_rows: bool) -> None:
        super().__init__(LiveCurves(folder, partial(self.attempt, self._begin), partial(self.attempt, self._hear)))
        self.folder, self.config, self.project, self.entity, self.log_rows = folder, config, project, entity, log_rows
        self.live: Any = None
        self.group: str | None = None
        self.curves: dict[str, dict[float, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
        self.added_variables = [name for name in (*QUIET, SERVICE) if name not in os.environ]
        os.environ.update({name: value for name, value in QUIET.items() if name in self.added_variables})
        self.wandb: Any = None
        self.attempt(self._import)

    def write(self, record: Record) -> None:
        self.group, run, means = record.group, None, {}
        if record.predictions:
            self.loggers.drain()
            run, self.live = self.live, None
            validated = (list(curve.values()) for curve in self.curves.values() if _is_validated(curve))
            means = {point["epoch"]: point for point in mean_curve(validated)}
        with run or self._new_run(record.name) as run:
            run.config.update(without_private(record.config), allow_val_change=True)
            for point in record.curve:
                run.log(point | means.get(point.get("epoch", -1), {}))
            run.summary.update(without_private(record.summary))
            if (rows := record.predictions) and "test.uar" in record.summary:
                names, codes = np.unique([(row["label"], row["predicted"]) for row in rows], return_inverse=True)
                true, predicted = codes.reshape(-1, 2).T.tolist()
                run.log({"confusion_matrix": self.wandb.plot.confusion_matrix(None, true, predicted, names.tolist())})
            if rows and self.log_rows:
                cells = [list(map(str, row.values())) for row in rows]
                run.log({"predictions": self.wandb.Table(list(rows[0]), cells)})

    def close(self) -> None:
        try:
            self.loggers.close()
            if self.live:  # no result came
                self.live.finish(exit_code=1)
        finally:
            try:
                if self.wandb and SERVICE in self.added_variables:  # or else the user's own runs depend on it
                    self.wandb.teardown()
            finally:
                for name in self.added_variables:
                    os.environ.pop(name, None)
        if any(self.folder.glob("wandb/offline-run-*")):
            runs = quote(str(self.folder / "wandb"))
            say(f"W&B is offline. To upload: wandb login && wandb sync {runs}/offline-run-*")

    def _import(self) -> None:
        self.wandb = import_module("wandb")

    def _begin(self) -> None:
        if self.is_working and not self.live:
            self.live = self._new_run(self.folder.name)
            self.live.config.update(without_private(self.config))
            if not (self.live.offline or self.live.disabled):
                say(f"Live curves: {self.live.url}")

    def _hear(self, fit: str, metrics: dict[str, float]) -> None:
        if not (self.is_working and self.live):
            return
        if fit not in self.curves:
            self.live.define_metric(f"{fit}/*", step_metric=f"{fit}/epoch")
        points = self.curves[fit]
        if "epoch" in metrics:
            points[metrics["epoch"]] |= metrics
        self.live.log({f"{fit}/{name}": value for name, value in metrics.items()})

    def _new_run(self, name: str) -> Any:
        wandb = self.wandb
        # Metadata would carry the command line, and the console the names of files.
        settings = wandb.Settings(
            program="emotune",
            host="emotune",
            console="off",
            x_disable_meta=True,
            x_disable_stats=True,
            x_disable_machine_info=True,
            x_save_requirements=False,
            disable_git=True,
            disable_job_creation=True,
            save_code=False,
            reinit="create_new",
            init_timeout=INIT_SECONDS,
            finish_timeout=FINISH_SECONDS,
            finish_timeout_raises=True,
        )
        # An explicit mode overrides `wandb offline` and `wandb disabled`, so none is given unless it is to hold back:
        # with no credentials, W&B would prompt or raise.
        is_settled = wandb.run is not None or wandb.login(prompt=False, verify=False)
        mode = None if is_settled or wandb.setup().settings.mode == "disabled" else "offline"
        return wandb.init(
            self.entity, self.project, self.folder, name=name, group=self.group, mode=mode, settings=settings
        )


def _is_validated(curve: Mapping[float, Mapping[str, float]]) -> bool:
    return any("val/loss" in point for point in curve.values())


def without_private(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: without_private(value) if isinstance(value, Mapping) else value
        for key, value in values.items()
        if isinstance(value, Mapping) or not (PRIVATE_KEY.search(str(key)) or _is_private(value))
    }


def _is_private(value: Any) -> bool:
    """A path, or running text, which may quote one or the data."""
    if isinstance(value, Mapping):
        return without_private(value) != value
    if isinstance(value, list | tuple):
        return any(map(_is_private, value))
    if not isinstance(value, str):
        return False
    is_file = bool(re.search(r"[./\\]", value)) and os.path.lexists(value)
    return is_file or bool(PATH_START.match(value)) or len(value.split()) > 2
