"""A run's tables, each a header and its rows."""

from collections import Counter

import numpy as np
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from emotune.evaluation.groups import beside_headline, part_of
from emotune.evaluation.headline import headline_score
from emotune.evaluation.robustness import DESCRIPTIONS
from emotune.evaluation.tested import Tested
from emotune.evaluation.tested_classes import TestedClasses
from emotune.report import rater_text
from emotune.report.exports import Table
from emotune.report.rating_text import amount, target_table
from emotune.report.summary import Metrics, interval, metric_of, percent, score, score_table
from emotune.tasks.scores import shown

SPEAKERS = 60


def run_tables(tested: Tested, metrics: Metrics) -> dict[str, Table]:
    """Only those that have rows."""
    metric, tables = metric_of(metrics), dict[str, Table](scores=score_table(metrics))
    if isinstance(tested, TestedClasses):
        tables |= {"confusion": _confusion(tested), "classes": _by_class(tested)}
    else:
        tables["targets"] = target_table(metrics["test"])
    tables |= {
        "raters": rater_text.table(metrics["raters"]) if "raters" in metrics else [],
        "groups": _by_group(metrics["groups"], metric),
        "robustness": [
            ["condition", metric.upper()],
            *([DESCRIPTIONS[name], shown(metric, own)] for name, own in metrics.get("robustness", {}).items()),
        ],
        "speakers": _by_speaker(tested, metric),
    }
    return {name: table for name, table in tables.items() if len(table) > 1}


def confusion_counts(tested: TestedClasses) -> np.ndarray:
    return confusion_matrix(*tested.answers[:2], labels=range(len(tested.classes)))


def _confusion(tested: TestedClasses) -> Table:
    counts = confusion_counts(tested).tolist()
    rows = ([name, *map(str, row)] for name, row in zip(tested.classes, counts, strict=True))
    return [["True / predicted", *tested.classes], *rows]


def _by_class(tested: TestedClasses) -> Table:
    measures = precision_recall_fscore_support(*tested.answers[:2], labels=range(len(tested.classes)), zero_division=0)
    rows = [
        [name, str(size), *map(percent, (recall, precision, f1))]
        for name, precision, recall, f1, size in zip(tested.classes, *measures, strict=True)
        if size
    ]
    return [["class", "items", "recall", "precision", "F1"], *rows]


def _by_group(groups: dict[str, Metrics], metric: str) -> Table:
    rows = [
        [column, value, str(own["items"]), str(own["speakers"] or ""), score(own), interval(own)]
        for column, values in groups.items()
        for value, own in values.items()
    ]
    return [["column", "value", "items", "speakers", metric.upper(), "95% interval"], *rows]


def _by_speaker(tested: Tested, metric: str) -> Table:
    speakers = tested.answers.speakers
    names = {key: tested.dataset.items[index].speaker or "" for key, index in zip(speakers, tested.items, strict=True)}
    title, write = ("accuracy", percent) if metric == "uar" else ("mean error", amount)
    rows, keys = [], np.array(speakers)
    for key, count in Counter(filter(None, speakers)).most_common(SPEAKERS):
        own = part_of(tested.answers, keys == key)
        rows.append([names[key], str(count), shown(metric, headline_score(own)), write(beside_headline(own)[1])])
    return [["speaker", "items", metric.upper(), title], *sorted(rows)]
