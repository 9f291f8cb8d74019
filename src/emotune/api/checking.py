"""A corpus's check, from its config to its files."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emotune.api.config import Config, experiment_from, input_paths, run_settings
from emotune.api.invocation import Invocation
from emotune.api.run import read_rows
from emotune.dataset.loading import load_dataset
from emotune.evaluation.audit import Audit
from emotune.parallel import using_cores
from emotune.report.check_page import publish_audit
from emotune.report.provenance import provenance
from emotune.report.run_folder import CHECK_RESULTS, claimed

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Check:
    folder: Path
    metrics: dict[str, Any]
    """As `check.json`."""

    @property
    def findings(self) -> list[dict[str, Any]]:
        return list(self.metrics["findings"])

    @cached_property
    def suspects(self) -> pd.DataFrame:
        ratings = ("label", "suggested", "deviations") * ("targets" in self.metrics["data"])
        return read_rows(self.folder / "suspects.csv", ("start", "end", "p_label", "p_suggested", *ratings))


def run_check(config: Config, invocation: Invocation, folder: Path | None = None) -> Check:
    settings, experiment = run_settings(config), experiment_from(config)
    folder = folder or settings.output_folder()
    inputs = [*invocation.config_files, *input_paths(config)]
    with using_cores(settings.workers), claimed(folder, CHECK_RESULTS, settings.overwrite, inputs):
        dataset = load_dataset(replace(experiment.data, skip_bad=True), settings.workspace, "check.json")
        content = publish_audit(folder, Audit.of(dataset, experiment), provenance(experiment, invocation.command))
    return Check(folder.absolute(), content)
