"""A run, from its config to its files. A sweep begins and ends with the same steps."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from emotune.api.config import Config, RunSettings, as_yaml, experiment_from, input_paths, run_settings
from emotune.api.invocation import Invocation
from emotune.api.run import Run
from emotune.cache import fingerprint
from emotune.dataset.dataset import Dataset
from emotune.dataset.loading import load_dataset
from emotune.evaluation.protocol import evaluate, final_classifier
from emotune.evaluation.results import Results
from emotune.evaluation.robustness import robustness_scores
from emotune.parallel import using_cores
from emotune.report.provenance import provenance
from emotune.report.publishing import publish
from emotune.report.run_folder import LIGHTNING_FOLDER, RESULTS, adopting, claimed, remove_study
from emotune.report.search_section import SearchRecord
from emotune.report.tracking import Record, Tracker, TrackingSession, mean_curve, tracking
from emotune.settings import build, flattened
from emotune.training.setup import Runtime

# The rest of the metrics may name files, speakers and the values of a table's columns.
TRACKED = ("test", "stress", "raters", "validation", "robustness", "protocol", "data", "search", "seconds")


@dataclass(frozen=True)
class OpenRun:
    """A claimed folder with its tracker, and the data."""

    folder: Path
    dataset: Dataset
    session: TrackingSession
    settings: RunSettings
    invocation: Invocation

    def finish(
        self,
        config: Config,
        fit: Callable[[Runtime], Results],
        configs: Mapping[str, str],
        search: SearchRecord | None = None,
    ) -> Run:
        """Fits and tests what `config` describes, writes the files, and only then tells the tracker."""
        dataset, workspace = self.dataset, self.dataset.workspace
        checkpoints = workspace.cache.section("checkpoints").section(fingerprint(as_yaml(config)))
        before, extracting = time.perf_counter(), dataset.seconds
        results = fit(Runtime(workspace.cache, checkpoints, workspace.workers, self.session.loggers))
        seconds = time.perf_counter() - before - (dataset.seconds - extracting) + (search.seconds if search else 0)
        metrics = results.metrics | ({"search": search.metrics} if search else {})
        if robustness := robustness_scores(results, self.settings.robustness_clips):
            metrics["robustness"] = robustness
        metrics["run"] = provenance(results.experiment, self.invocation.command)
        metrics["seconds"] = {"features": dataset.seconds, "fit": seconds}
        publish(self.folder, results, metrics, configs, self.invocation.started, search, self.settings.report_figures)
        checkpoints.clear()
        curve = mean_curve([fit.curve for own in results.folds for fits in own.validation.fits for fit in fits])
        rows, group = results.prediction_rows(), search.name if search else None
        summary = flattened({key: metrics[key] for key in TRACKED if key in metrics})
        self.session.send(Record(self.folder.name, config, summary, curve, group, rows))
        return Run.at(self.folder)


@contextmanager
def open_run(
    config: Config,
    settings: RunSettings,
    folder: Path,
    files: Collection[str],
    invocation: Invocation,
    may_replace: bool,
) -> Iterator[OpenRun]:
    """Every refusal that needs no data comes before the data is read."""
    experiment, tracker = experiment_from(config), build(Tracker, config["logger"], "logger")
    with (
        using_cores(settings.workers),
        claimed(folder, [*files, *tracker.files], may_replace, [*invocation.config_files, *input_paths(config)]),
        adopting(folder, [*tracker.files, LIGHTNING_FOLDER]),
        tracking(tracker, folder, config) as session,
    ):
        yield OpenRun(folder, load_dataset(experiment.data, settings.workspace), session, settings, invocation)


def run_training(config: Config, invocation: Invocation, folder: Path | None = None) -> Run:
    settings, experiment = run_settings(config), experiment_from(config)
    folder = folder or settings.output_folder()
    with open_run(config, settings, folder, RESULTS, invocation, settings.overwrite) as run:

        def fit(runtime: Runtime) -> Results:
            folds = evaluate(run.dataset, experiment, run.dataset.folds, runtime)
            return Results(run.dataset, experiment, folds, final_classifier(run.dataset, experiment, folds, runtime))

        finished = run.finish(config, fit, {"config.yaml": as_yaml(config)})
        remove_study(folder)
        return finished
