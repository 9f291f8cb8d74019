"""A run's tables, each a header and its rows."""

from collections import Counter
from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from emotune.evaluation.results import Results
from emotune.evaluation.robustness import DESCRIPTIONS
from emotune.report.exports import Table
from emotune.report.summary import Metrics, interval, percent, score_table
from emotune.tasks.scores import uar

SPEAKERS = 60


def run_tables(results: Results, metrics: Metrics) -> dict[str, Table]:
    """Only those that have rows."""
    tables = {
        "scores": score_table(metrics),
        "confusion": _confusion(results),
        "classes": _by_class(results),
        "groups": _by_group(metrics["groups"]),
        "robustness": [
            ["condition", "UAR"],
            *([DESCRIPTIONS[name], percent(own)] for name, own in metrics.get("robustness", {}).items()),
        ],
        "speakers": _by_speaker(results),
    }
    return {name: table for name, table in tables.items() if len(table) > 1}


def confusion_counts(results: Results) -> np.ndarray:
    return confusion_matrix(*results.answers[:2], labels=range(len(results.classes)))


def _confusion(results: Results) -> Table:
    counts = confusion_counts(results).tolist()
    rows = ([name, *map(str, row)] for name, row in zip(results.classes, counts, strict=True))
    return [["True / predicted", *results.classes], *rows]


def _by_class(results: Results) -> Table:
    measures = precision_recall_fscore_support(
        *results.answers[:2], labels=range(len(results.classes)), zero_division=0
    )
    rows = [
        [name, str(size), *map(percent, (recall, precision, f1))]
        for name, precision, recall, f1, size in zip(results.classes, *measures, strict=True)
        if size
    ]
    return [["class", "items", "recall", "precision", "F1"], *rows]


def _by_group(groups: dict[str, dict[str, Any]]) -> Table:
    rows = [
        [column, value, str(own["items"]), str(own["speakers"] or ""), percent(own["uar"]), interval(own)]
        for column, values in groups.items()
        for value, own in values.items()
    ]
    return [["column", "value", "items", "speakers", "UAR", "95% interval"], *rows]


def _by_speaker(results: Results) -> Table:
    labels, predicted, speakers, _ = results.answers
    names = {
        key: results.dataset.items[index].speaker or "" for key, index in zip(speakers, results.items, strict=True)
    }
    rows, keys = [], np.array(speakers)
    for key, count in Counter(filter(None, speakers)).most_common(SPEAKERS):
        own = labels[keys == key], predicted[keys == key]
        rows.append([names[key], str(count), percent(uar(*own)), percent(np.mean(own[0] == own[1]))])
    return [["speaker", "items", "UAR", "accuracy"], *sorted(rows)]
