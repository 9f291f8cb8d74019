"""`report.html`: one page that needs no network."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from emotune.evaluation.results import Results
from emotune.report import figures, summary
from emotune.report.embeddings import layer_pictures
from emotune.report.importance import family_importance
from emotune.tasks.scores import uar

MISTAKES, SPEAKERS = 15, 60
# The rows of the paper's Tables IV and V.
PAPER_NAMES = {
    "model.activation": "Activation function",
    "data.batch_size": "Batch size",
    "model.cnn_filters": "CNN filters",
    "data.train_size": "Data train size",
    "model.dense_units": "Dense nodes",
    "model.dropout": "Dropout",
    "trainer.max_epochs": "Epochs",
    "model.l2": "L2 regularisation",
    "optimizer.lr": "Learning rate",
    "model.loss": "Loss function",
    "model.lstm_units": "LSTM units",
    "optimizer": "Optimizer",
    "model.init": "Weight initialisation",
}


@dataclass(frozen=True)
class SearchRecord:
    name: str
    rows: list[dict[str, Any]]
    """The trials of the search that chose the saved model."""
    keys: list[str]
    winner: dict[str, Any]
    importance: dict[str, float]
    workers: int
    seconds: float

    @property
    def metrics(self) -> dict[str, Any]:
        return {
            "trials": len(self.rows),
            "winner": self.winner["number"],
            "uar": self.winner["value"],
            "default_uar": self.rows[0]["value"],
            "worker_seconds": round(self.workers * self.seconds, 1),
        }


def render(results: Results, metrics: dict[str, Any], search: SearchRecord | None) -> str:
    classes, (labels, predicted, *_) = results.classes, results.answers
    counts = confusion_matrix(labels, predicted, labels=range(len(classes)))
    items = [results.dataset.items[index] for index in results.items]
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["percent"] = summary.percent
    return environment.from_string(Path(__file__).with_name("page.html").read_text(encoding="utf-8")).render(
        metrics=metrics,
        headline=summary.headline(metrics),
        cautions=summary.cautions(metrics),
        scores=summary.score_table(metrics),
        classes=classes,
        counts=counts.tolist(),
        by_class=_by_class(labels, predicted, classes),
        by_speaker=_by_group("speaker", [item.speaker for item in items], labels, predicted),
        by_sex=_by_group("sex", [item.sex for item in items], labels, predicted),
        curves=_curves(results),
        calibration=None if results.reliability is None else figures.reliability(results.reliability),
        layers=layer_pictures(results),
        families=family_importance(results),
        mistakes=_mistakes(results),
        search=search and _search(search),
    )


def _by_class(labels: np.ndarray, predicted: np.ndarray, classes: Sequence[str]) -> list[list[str]]:
    measures = precision_recall_fscore_support(labels, predicted, labels=range(len(classes)), zero_division=0)
    rows = [
        [name, str(size), *map(summary.percent, (recall, precision, f1))]
        for name, precision, recall, f1, size in zip(classes, *measures, strict=True)
        if size
    ]
    return [["class", "items", "recall", "precision", "F1"], *rows]


def _by_group(title: str, names: Sequence[str | None], labels: np.ndarray, predicted: np.ndarray) -> list[list[str]]:
    groups = defaultdict(list)
    for index, name in enumerate(names):
        if name:
            groups[name].append(index)
    largest = sorted(sorted(groups, key=lambda name: -len(groups[name]))[:SPEAKERS])
    rows = [
        [
            name,
            str(len(own)),
            summary.percent(uar(labels[own], predicted[own])),
            summary.percent(np.mean(labels[own] == predicted[own])),
        ]
        for name, own in ((name, groups[name]) for name in largest)
    ]
    return [[title, "items", "UAR", "accuracy"], *rows] if rows else []


def _curves(results: Results) -> list[str]:
    """For each kind of model that was fitted. The folds of a nested search may have different ones."""
    by_kind = defaultdict(list)
    for result in results.folds:
        for branch, fits in zip(result.classifier.branches, result.validation.fits, strict=True):
            by_kind[type(branch.features), type(branch.model)] += fits
    drawn: list[str] = []
    for fits in by_kind.values():
        measures = [measure for measure in ("loss", "score") if f"train_{measure}" in fits[0].curve[0]]
        drawn += [figures.learning_curves([fit.curve for fit in fits], measure) for measure in measures]
        losses = [list(enumerate(fit.reconstruction, 1)) for fit in fits if fit.reconstruction]
        if curves := [[{"epoch": epoch, "train_reconstruction": loss} for epoch, loss in own] for own in losses]:
            drawn.append(figures.learning_curves(curves, "reconstruction"))
    return drawn


def _mistakes(results: Results) -> list[list[str]]:
    classes, (labels, predicted, *_) = results.classes, results.answers
    confidence = results.probabilities.max(1)
    wrong = [row for row in np.argsort(-confidence) if labels[row] != predicted[row]][:MISTAKES]
    rows = []
    for row in wrong:
        item = results.dataset.items[results.items[row]]
        name = item.path.name + (f" at {item.start:g} s" if item.start else "") if item.path else ""
        text = (item.text or "")[:200] if results.dataset.settings.reads("text") else ""
        rows.append(
            [
                " ".join(filter(None, [name, text])),
                item.speaker or "",
                classes[labels[row]],
                classes[predicted[row]],
                summary.percent(confidence[row]),
            ]
        )
    return [["item", "speaker", "label", "predicted", "confidence"], *rows] if rows else []


def _search(search: SearchRecord) -> dict[str, Any]:
    def shown(value: Any) -> str:
        return f"{value:.4g}" if isinstance(value, float) else str(value)

    default, states = search.rows[0], [row["state"] for row in search.rows]
    keys = [key for key in PAPER_NAMES if key in search.winner] + [key for key in search.keys if key not in PAPER_NAMES]
    table = [[PAPER_NAMES.get(key, key), shown(search.winner[key]), shown(default.get(key))] for key in keys]
    scores = ["failed" if row["value"] is None else summary.percent(row["value"]) for row in (search.winner, default)]
    return {
        "counts": {state: states.count(state) for state in ("complete", "pruned", "failed")},
        "progress": figures.best_so_far(search.rows, search.workers),
        "importance": search.importance,
        "winner": [
            ["hyperparameter", f"winner (trial {search.winner['number']})", "default"],
            *table,
            ["Validation UAR", *scores],
        ],
    }
