"""The files of `emotune check`."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from emotune.dataset.audit.shortcuts import MEASURES, measures_of
from emotune.evaluation.audit import Audit
from emotune.files import write_csv, write_json, write_text
from emotune.models.pooled import design_matrix
from emotune.models.preprocessors import preprocessor_for
from emotune.report import figures
from emotune.report.embeddings import embedded
from emotune.report.figures import Plot
from emotune.report.pages import audio_link, render
from emotune.report.run_folder import staged
from emotune.report.summary import percent

MAPPED_ITEMS, SHOWN_SUSPECTS, SHOWN_SPEAKERS = 600, 20, 60


def publish_audit(folder: Path, audit: Audit, run: dict[str, Any]) -> dict[str, Any]:
    """Returns the content of `check.json`."""
    dataset, suspects = audit.dataset, audit.suspects
    counts = Counter(dataset.task.classes[label] for label in dataset.labels[dataset.labelled])
    speakers = len({*dataset.splitter.speakers} - {None})
    content = {
        "findings": [finding._asdict() for finding in audit.findings],
        "scores": audit.scores,
        "suspects": len(suspects),
        "data": {"items": len(dataset.items), "speakers": speakers, "classes": dict(sorted(counts.items()))},
        "notes": dataset.notes,
        "run": run,
    }
    fields = ("path", "start", "end", "text", "speaker", "row")
    present = [name for name in fields if any(getattr(item, name) is not None for item in dataset.items)]
    plots = {}
    if (measures := measures_of(dataset)) is not None:
        for (name, unit), values in zip(MEASURES.items(), measures.T, strict=True):
            plots[name] = figures.spread_by_class(values, dataset.labels, dataset.task.classes, f"{name} ({unit})")
    page = render(
        "check.html",
        check=content,
        by_speaker=_labels_by_speaker(audit),
        measures=plots,
        maps=_maps(audit),
        suspects=[_shown(row, folder, dataset.settings.reads("text")) for row in suspects[:SHOWN_SUSPECTS]],
    )
    with staged(folder) as stage:
        write_json(stage / "check.json", content)
        write_csv(stage / "suspects.csv", [*present, "label", "suggested", "p_label", "p_suggested"], suspects)
        write_text(stage / "check.html", page)
    return content


def _shown(row: dict[str, Any], folder: Path, with_text: bool) -> dict[str, str]:
    return {
        "name": row["path"].name if row["path"] else "",
        "link": audio_link(folder, row["path"], row["start"], row["end"]),
        "text": (row["text"] or "")[:200] if with_text else "",
        "speaker": row["speaker"] or "",
        "label": row["label"],
        "answer": row["suggested"],
        "confidence": percent(row["p_suggested"]),
    }


def _labels_by_speaker(audit: Audit) -> dict[str, list[int]]:
    dataset = audit.dataset
    keys, labels = np.array(dataset.splitter.speakers)[dataset.labelled], dataset.labels[dataset.labelled]
    names = {item.speaker_key: item.speaker or "" for item in dataset.items}
    largest = (key for key, _ in Counter(filter(None, keys)).most_common(SHOWN_SPEAKERS))
    return {
        names[k]: np.bincount(labels[keys == k], minlength=dataset.task.outputs).tolist()
        for k in sorted(largest, key=names.__getitem__)
    }


def _maps(audit: Audit) -> dict[str, Plot]:
    """For each branch's features."""
    dataset, maps = audit.dataset, {}
    sample = np.random.default_rng(0).permutation(dataset.labelled)[:MAPPED_ITEMS]
    for number, examples in enumerate(audit.examples, 1):
        rows = examples.rows_of(sample)
        rows = rows[np.unique(examples.item[rows], return_index=True)[1]]  # a long clip's first window
        if len(rows) < 10:
            continue
        (preprocessor := preprocessor_for(examples.layout)).fit(examples, rows)
        points, items = embedded(design_matrix(preprocessor, examples, rows)[0]), examples.item[rows]
        which = f"Features {number}, by" if len(audit.examples) > 1 else "By"
        maps[f"{which} label"] = figures.scatter_by_class(points, dataset.labels[items], dataset.task.classes)
        if any(keys := [dataset.splitter.speakers[index] or "" for index in items]):
            _, first, numbers = np.unique(keys, return_index=True, return_inverse=True)
            names = [dataset.items[index].speaker or "unknown" for index in items[first]]
            maps[f"{which} speaker"] = figures.scatter_by_class(points, numbers, names)
    return maps
