"""`emotune train`"""

import time
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from emotune.cli.hydra_app import run_app
from emotune.cli.main import STARTED, importing, plain_errors


def run(arguments: list[str]) -> None:
    run_app("train", train, arguments)


@plain_errors()  # before Hydra adds a line of its own
def train(composed: DictConfig) -> None:
    with importing():
        from emotune.cli.config import as_yaml, recipe_from, resolved, run_settings, suited_to_data
        from emotune.cli.results import checkpoints_for, conclude
        from emotune.evaluation.dataset import prepare
        from emotune.report.run_folder import claimed, new_folder
        from emotune.report.tracking import Tracker, tracking
        from emotune.settings import build

    job = HydraConfig.get()
    is_multirun = job.mode == RunMode.MULTIRUN
    started = time.perf_counter() if is_multirun else STARTED
    config, _ = suited_to_data(
        resolved(composed), job.overrides.task, lambda changed: hydra.compose(job.job.config_name, changed)
    )
    settings, recipe, tracker = run_settings(config), recipe_from(config), build(Tracker, config["logger"], "logger")
    folder = Path(settings.output_dir).expanduser() if settings.output_dir else new_folder()
    if is_multirun and (not settings.output_dir or Path(settings.output_dir) == Path(job.sweep.dir)):
        folder = Path(job.runtime.output_dir)
    with claimed(folder, settings.overwrite), tracking(tracker, folder) as send:
        dataset = prepare(recipe, settings.workspace, settings.cache_folder)
        with importing():
            from emotune.evaluation.outcome import Outcome
            from emotune.evaluation.protocol import evaluate, final_classifier
            from emotune.report.publishing import publish

        with checkpoints_for(dataset, config) as checkpoints:
            before, extracting = time.perf_counter(), dataset.seconds
            results = evaluate(dataset, recipe, dataset.folds, checkpoints)
            outcome = Outcome(dataset, recipe, results, final_classifier(dataset, recipe, results, checkpoints))
            fit_seconds = time.perf_counter() - before - (dataset.seconds - extracting)
            metrics = publish(folder, outcome, {"config.yaml": as_yaml(config)}, started, fit_seconds)
        conclude(folder, config, outcome, metrics, send)
