"""The files of `emotune check`."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from emotune.dataset.audit.shortcuts import MEASURES, measures_of
from emotune.dataset.dataset import Dataset
from emotune.evaluation.audit import ITEM_FIELDS, Audit
from emotune.files import write_csv, write_json, write_text
from emotune.models.pooled import design_matrix
from emotune.models.preprocessors import preprocessor_for
from emotune.report import figures
from emotune.report.embeddings import embedded, labelled_maps
from emotune.report.figures import Plot
from emotune.report.pages import listed_item, render
from emotune.report.rating_figures import histogram
from emotune.report.rating_text import amount
from emotune.report.run_folder import staged
from emotune.report.summary import percent

MAPPED_ITEMS, SHOWN_SUSPECTS, SHOWN_SPEAKERS = 600, 20, 60


def publish_audit(folder: Path, audit: Audit, run: dict[str, Any]) -> dict[str, Any]:
    """Returns the content of `check.json`."""
    dataset, suspects, task = audit.dataset, audit.suspects, audit.dataset.task
    described, parts = (_of_classes if task.chooses else _of_ratings)(dataset)
    content = {
        "findings": [finding._asdict() for finding in audit.findings],
        "scores": audit.scores,
        "agreement": audit.alphas,
        "suspects": len(suspects),
        "data": {"items": len(dataset.items), "speakers": len({*dataset.splitter.speakers} - {None})} | described,
        "notes": dataset.notes,
        "run": run,
    }
    present = [name for name in ITEM_FIELDS if any(getattr(item, name) is not None for item in dataset.items)]
    shown = [_shown(audit, place, cells, folder) for place, cells in audit.disputed.rows[:SHOWN_SUSPECTS]]
    page = render("check.html", check=content, metric=task.metric, maps=_maps(audit), suspects=shown, **parts)
    with staged(folder) as stage:
        write_json(stage / "check.json", content)
        write_csv(stage / "suspects.csv", [*present, *audit.disputed.names], suspects)
        write_text(stage / "check.html", page)
    return content


def _shown(audit: Audit, place: int, cells: tuple[Any, ...], folder: Path) -> dict[str, Any]:
    dataset = audit.dataset
    texts = [*cells[:2], percent(cells[3])] if dataset.task.chooses else [cells[0], *map(amount, cells[1:3])]
    return listed_item(dataset.items[audit.held_out.items[place]], texts, folder, dataset.settings.reads("text"))


def _of_classes(dataset: Dataset) -> tuple[dict[str, Any], dict[str, Any]]:
    """What `check.json` says of the labels, and their parts of the page."""
    classes, plots = dataset.task.names, {}
    counts = Counter(classes[label] for label in dataset.labels[dataset.labelled])
    if (measures := measures_of(dataset)) is not None:
        for (name, unit), values in zip(MEASURES.items(), measures.T, strict=True):
            plots[name] = figures.spread_by_class(values, dataset.labels, classes, f"{name} ({unit})")
    by_speaker = {name: np.bincount(own, minlength=len(classes)).tolist() for name, own in _by_speaker(dataset).items()}
    return {"classes": dict(sorted(counts.items()))}, {"by_speaker": by_speaker, "measures": plots}


def _of_ratings(dataset: Dataset) -> tuple[dict[str, Any], dict[str, Any]]:
    known = {name: own[~np.isnan(own)] for name, own in zip(dataset.task.names, dataset.labels.T, strict=True)}
    targets = {
        name: {"items": len(own)} | {key: float(getattr(own, key)()) for key in ("min", "max", "mean", "std")}
        for name, own in known.items()
    }
    rows = [
        [name, str(len(ratings)), *("" if np.isnan(own).all() else amount(float(np.nanmean(own))) for own in ratings.T)]
        for name, ratings in _by_speaker(dataset).items()
    ]
    histograms = [histogram(own, name) for name, own in known.items()]
    return {"targets": targets}, {
        "by_speaker": [["speaker", "items", *known], *rows],
        "histograms": histograms,
        "measures": {},
    }


def _by_speaker(dataset: Dataset) -> dict[str, np.ndarray]:
    """The labels of those with the most items."""
    keys, labels = np.array(dataset.splitter.speakers)[dataset.labelled], dataset.labels[dataset.labelled]
    names = {item.speaker_key: item.speaker or "" for item in dataset.items}
    largest = (key for key, _ in Counter(filter(None, keys)).most_common(SHOWN_SPEAKERS))
    return {names[key]: labels[keys == key] for key in sorted(largest, key=names.__getitem__)}


def _maps(audit: Audit) -> dict[str, Plot]:
    """For each branch's features."""
    dataset, maps = audit.dataset, dict[str, Plot]()
    sample = np.random.default_rng(0).permutation(dataset.labelled)[:MAPPED_ITEMS]
    for number, examples in enumerate(audit.examples, 1):
        rows = examples.rows_of(sample)
        rows = rows[np.unique(examples.item[rows], return_index=True)[1]]  # a long clip's first window
        if len(rows) < 10:
            continue
        (preprocessor := preprocessor_for(examples.layout)).fit(examples, rows)
        points, items = embedded(design_matrix(preprocessor, examples, rows)[0]), examples.item[rows]
        which = f"Features {number}, by" if len(audit.examples) > 1 else "By"
        maps |= {f"{which} {name}": own for name, own in labelled_maps(points, dataset, items).items()}
        if any(keys := [dataset.splitter.speakers[index] or "" for index in items]):
            _, first, numbers = np.unique(keys, return_index=True, return_inverse=True)
            names = [dataset.items[index].speaker or "unknown" for index in items[first]]
            maps[f"{which} speaker"] = figures.scatter_by_class(points, numbers, names)
    return maps
