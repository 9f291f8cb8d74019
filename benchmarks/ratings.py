"""Ratings and raters on EmoTale and EmoBank, as means over seeds."""

import numpy as np
from common import Bench, mean, prepared, row

TARGETS = "arousal", "valence", "dominance"
BEST = "experiment=best_ratings"


def over_seeds(seeds, *overrides):
    """The scores that a run would have. No model is refitted or saved."""
    from emotune.evaluation.protocol import evaluate
    from emotune.evaluation.results import Results
    from emotune.training.setup import Runtime

    runs = []
    for seed in seeds:
        experiment, dataset = prepared(*overrides, f"seed={seed}", "workers=1")
        folds = evaluate(dataset, experiment, dataset.folds, Runtime(workers=1))
        runs.append(Results(dataset, experiment, folds, folds[0].classifier).tested.scores())
    return runs


def each(runs, key, targets=TARGETS):
    return " / ".join(f"{mean(runs, key.format(name)) / 100:.3f}" for name in targets)


def emotale(bench, *overrides):
    runs = over_seeds(bench.seeds, *bench.corpus("emotale"), "scenario=ratings", *overrides)
    for key in ("ccc", "r", "mae", "coverage"):
        row(key, each(runs, f"test.targets.{{}}.{key}"))
    for key in ("model_ccc", "rater_ccc", "alpha"):
        row(key, each(runs, f"raters.targets.{{}}.{key}"))


def default(bench):
    emotale(bench)


def best(bench):
    emotale(bench, BEST)


def emobank(bench):
    """With the official split and a solved model, the seed changes nothing."""
    data = "data=manifest", f"data.path={bench.data / 'emobank/emobank.csv'}"
    for system in ("experiment=best_text_ratings", "model=linear"):
        runs = over_seeds([0], *data, system)
        row(system, *(f"{key} {each(runs, f'test.targets.{{}}.{key}', 'VAD')}" for key in ("r", "ccc", "coverage")))


def voted(bench, *overrides):
    row("trained on", "UAR", "its deviation over seeds", "calibration error", "against the others", "a rater")
    corpus = *bench.corpus("emotale"), "data.perceived=true", "scenario=emotion"
    for target in ("shares", "majority"):
        runs = over_seeds(bench.seeds, *corpus, *overrides, f"scenario.votes={target}")
        spread = 100 * np.std([run["test"]["uar"] for run in runs])
        keys = "test.calibration_error", "raters.model_uar", "raters.rater_uar"
        row(target, mean(runs, "test.uar"), spread, *(mean(runs, key) for key in keys))
    row("alpha and ties", runs[0]["raters"]["alpha"], runs[0]["raters"]["ties"])


def default_votes(bench):
    voted(bench)


def best_votes(bench):
    voted(bench, BEST)


if __name__ == "__main__":
    Bench(__doc__, (default, best, emobank, default_votes, best_votes))
