"""Runs side by side."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from emotune.dataset.twins import connected
from emotune.errors import UserError
from emotune.evaluation.headline import paired_gain
from emotune.evaluation.intervals import Answers
from emotune.report.stored_runs import ScoredItem, StoredRun, run_folders
from emotune.report.summary import change, interval, metric_of, percent, protocol, score
from emotune.settings import TARGET

NO_BEARING = ("output_dir", "overwrite", "cache_dir", "workers", "logger")
SPEAKERS = {True: "unseen", False: "shared", None: "unknown"}
CAUTIONS = {
    False: "shared: not speaker-independent. Test speakers or items also occur in training, which flatters a score.",
    None: "unknown: the speakers are unknown, so the score may not be speaker-independent.",
}


class Table(NamedTuple):
    """The runs that were tested on the same items."""

    title: str
    rows: list[list[str]]
    """A header, then a row for each run."""


def compare(paths: Sequence[Path]) -> tuple[list[Table], list[str]]:
    """Tables and notes. Runs that are named keep their order; those found below a folder are ranked."""
    runs, skipped, is_ranked = [], [], False
    for path in paths:
        folders = list(run_folders(path)) or [path]
        is_ranked |= folders != [path]
        for folder in folders:
            try:
                runs.append(StoredRun.at(folder))
            except UserError as error:
                skipped.append(str(error))
    if not runs:
        raise UserError("\n".join([*skipped, "Name the folders of runs, or a folder that holds them."]))
    if is_ranked:
        runs = sorted({run.folder.resolve(): run for run in runs}.values(), key=_rank)
    groups: dict[frozenset[ScoredItem], list[StoredRun]] = defaultdict(list)
    for run in runs:
        groups[frozenset(run.predictions)].append(run)
    ordered = sorted(groups.values(), key=len, reverse=True) if is_ranked else groups.values()
    tables = [_table(group, is_ranked, is_first=not number) for number, group in enumerate(ordered)]
    notes = [note for verdict, note in CAUTIONS.items() if verdict in map(_independence, runs)]
    return tables, notes + [f"Left out: {reason}" for reason in skipped]


def _independence(run: StoredRun) -> bool | None:
    return run.metrics["protocol"]["speaker_independent"]


def _rank(run: StoredRun) -> tuple[bool, float]:
    """A leak must not win."""
    return _independence(run) is False, -run.metrics["test"][metric_of(run.metrics)]


def _table(runs: Sequence[StoredRun], is_ranked: bool, is_first: bool) -> Table:
    methods = [_method(run) for run in runs]
    shared = [part for part in methods[0] if all(part in method for method in methods)]
    metric, targets = metric_of(runs[0].metrics).upper(), list(runs[0].metrics["test"].get("targets", ()))
    against = f"{metric} against the {'best' if is_ranked else 'first'} (paired 95%)"
    rows = [["run", "date", metric, "95% interval", *(targets or ["accuracy"]), against, "speakers", "what differs"]]
    for number, (run, method, settings) in enumerate(zip(runs, methods, _differing_settings(runs), strict=True)):
        test = run.metrics["test"]
        scores = (
            score(test),
            interval(test),
            *([score(test["targets"][t]) for t in targets] or [percent(test["accuracy"])]),
        )
        difference = _difference(runs[0], run) if number else ""
        differs = "; ".join(filter(None, [" ".join(settings), *(part for part in method if part not in shared)]))
        rows.append([str(run.folder), run.date, *scores, difference, SPEAKERS[_independence(run)], differs])
    data = runs[0].metrics["data"]
    labels = f"{len(targets)} rating(s)" if targets else f"{len(data['classes'])} classes"
    title = "; ".join([f"{data['corpus']}: {len(runs[0].predictions):,} test items, {labels}", *shared])
    return Table(title + " (other test items, so not paired with the runs above)" * (not is_first), rows)


def _method(run: StoredRun) -> list[str]:
    how = run.metrics["protocol"]
    marks = {
        "synthetic": how["synthetic"],
        "proxy labels": how["labels"] == "proxy",
        "per-speaker normalisation": how["per_speaker_normalisation"],
        "a sweep's winner": "search" in run.metrics,
    }
    return [protocol(run.metrics), *(mark for mark, applies in marks.items() if applies)]


def _differing_settings(runs: Sequence[StoredRun]) -> list[list[str]]:
    """A model's own settings are set only against runs of that model, and likewise for each other part."""

    def differs(key: str, run: StoredRun) -> bool:
        parts = key.split(".")
        kinds = {".".join([*parts[:depth], TARGET]) for depth in range(1, len(parts))} - {key}
        alike = [other for other in runs if all(other.settings.get(kind) == run.settings.get(kind) for kind in kinds)]
        return any(other.settings and other.settings.get(key) != run.settings[key] for other in alike)

    return [
        [
            _setting(key, value)
            for key, value in run.settings.items()
            if key.partition(".")[0] not in NO_BEARING and differs(key, run)
        ]
        for run in runs
    ]


def _setting(key: str, value: Any) -> str:
    if key.endswith(TARGET):
        return f"{key.removesuffix(f'.{TARGET}')}={value.rpartition('.')[2]}"
    if isinstance(value, list):
        return f"{key}=[{','.join(map(str, value))}]"
    if value is None or isinstance(value, bool):
        return f"{key}={'null' if value is None else str(value).lower()}"
    return f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}"


def _difference(first: StoredRun, second: StoredRun) -> str:
    metric, targets = metric_of(first.metrics), first.metrics["data"].get("targets")
    if first.predictions == second.predictions:
        zero = change(metric, 0)
        return f"{zero} ({zero} to {zero}, the same {'predictions' if targets else 'probabilities'})"
    pairs = [(row, second.predictions[item]) for item, row in first.predictions.items()]
    if targets:
        cells = [
            [(a[name] or "nan", a[f"predicted_{name}"], b[f"predicted_{name}"]) for name in targets] for a, b in pairs
        ]
        labels, *predicted = np.array(cells, float).transpose(2, 0, 1)
    else:
        names = [[a["label"], a["predicted"], b["predicted"]] for a, b in pairs]
        labels, *predicted = np.unique(names, return_inverse=True)[1].reshape(-1, 3).T
    speakers = [item.speaker for item in first.predictions]
    twins = connected([row.get("twin_group") or None for row in first.predictions.values()])
    *values, unit = paired_gain(*(Answers(labels, own, speakers, twins) for own in predicted))
    gain, low, high = (change(metric, value) for value in values)
    return f"{gain} ({low} to {high}, over {unit})"
