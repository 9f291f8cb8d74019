"""`report.html`: one page that needs no network."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined

from emotune.evaluation.outcome import Outcome
from emotune.evaluation.scores import confusion, uar
from emotune.report import figures, summary
from emotune.report.embeddings import layer_pictures
from emotune.report.importance import family_importance, parameter_importance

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
    rows: list[dict[str, Any]]
    """The trials of the search that chose the saved model."""
    keys: list[str]
    winner: dict[str, Any]
    workers: int
    seconds: float


def render(outcome: Outcome, metrics: dict[str, Any], search: SearchRecord | None) -> str:
    classes, labels, predicted = outcome.answers
    counts = confusion(labels, predicted, len(classes))
    items = [outcome.dataset.items[index] for index in outcome.items]
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["percent"] = summary.percent
    return environment.from_string(Path(__file__).with_name("page.html").read_text(encoding="utf-8")).render(
        metrics=metrics,
        headline=summary.headline(metrics),
        cautions=summary.cautions(metrics),
        scores=summary.score_table(metrics),
        classes=classes,
        counts=counts.tolist(),
        by_class=_by_class(counts, classes),
        by_speaker=_by_group("speaker", [item.speaker for item in items], labels, predicted),
        by_sex=_by_group("sex", [item.sex for item in items], labels, predicted),
        curves=_curves(outcome),
        calibration=None if outcome.reliability is None else figures.reliability(outcome.reliability),
        layers=layer_pictures(outcome),
        families=family_importance(outcome),
        mistakes=_mistakes(outcome),
        search=search and _search(search),
    )


def _by_class(counts: np.ndarray, classes: Sequence[str]) -> list[list[str]]:
    hits, true, claimed = counts.diagonal(), counts.sum(1), counts.sum(0)
    shares = zip(hits / true.clip(1), hits / claimed.clip(1), 2 * hits / (true + claimed).clip(1), strict=True)
    rows = [
        [name, str(size), *map(summary.percent, own)]
        for name, size, own in zip(classes, true, shares, strict=True)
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


def _curves(outcome: Outcome) -> list[str]:
    curves = [fit.curve for result in outcome.results for fit in result.fits[0]]
    curves = [curve for curve in curves if curve[0].keys() == curves[0][0].keys()]
    drawn = [figures.learning_curves(curves, "loss")] if "train_loss" in curves[0][0] else []
    drawn.append(figures.learning_curves(curves, "score"))
    if (fit := outcome.results[0].fits[0][0]).reconstruction:
        curve = [{"epoch": epoch, "train_reconstruction": loss} for epoch, loss in enumerate(fit.reconstruction, 1)]
        drawn.append(figures.learning_curves([curve], "reconstruction"))
    return list(drawn)


def _mistakes(outcome: Outcome) -> list[list[str]]:
    classes, labels, predicted = outcome.answers
    confidence = outcome.probabilities.max(1)
    wrong = [row for row in np.argsort(-confidence) if labels[row] != predicted[row]][:MISTAKES]
    rows = []
    for row in wrong:
        item = outcome.dataset.items[outcome.items[row]]
        name = item.path.name + (f" at {item.start:g} s" if item.start else "") if item.path else ""
        text = (item.text or "")[:200] if outcome.recipe.reads("text") else ""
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
        "importance": parameter_importance(search.rows, search.keys),
        "winner": [
            ["hyperparameter", f"winner (trial {search.winner['number']})", "default"],
            *table,
            ["Validation UAR", *scores],
        ],
    }
