"""`report.html`, and its figures and tables as files."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from emotune.evaluation.results import Results
from emotune.files import write_text
from emotune.report import figures, summary
from emotune.report.embeddings import layer_pictures
from emotune.report.exports import write_figures, write_tables
from emotune.report.figures import Plot
from emotune.report.importance import family_importance
from emotune.report.methods import methods_paragraph
from emotune.report.pages import audio_link, render
from emotune.report.search_section import SearchRecord
from emotune.report.tables import confusion_counts, run_tables
from emotune.training.setup import Fit

MISTAKES = 15


def write_report(
    stage: Path, results: Results, metrics: dict[str, Any], search: SearchRecord | None, with_figures: bool
) -> None:
    """Into `stage`, whose files will move up into the run's folder."""
    tables, counts = run_tables(results, metrics), confusion_counts(results)
    curves, layers, plots = _curves(results), layer_pictures(results), dict[str, Plot]()
    if results.reliability is not None:
        plots["calibration"] = figures.reliability(results.reliability)
    if metrics["groups"]:
        plots["groups"] = figures.group_intervals(metrics["groups"], metrics["test"]["uar"])
    if search:
        plots["search"] = figures.best_so_far(search.rows, search.workers)
        tables |= {"leaderboard": board} if (board := search.leaderboard()) else {"winner": search.winner_table()}
    page = render(
        "run.html",
        metrics=metrics,
        headline=summary.headline(metrics),
        cautions=summary.cautions(metrics),
        methods=methods_paragraph(results, metrics),
        tables=tables,
        plots=plots,
        classes=results.classes,
        counts=counts.tolist(),
        curves=curves,
        layers=layers,
        families=family_importance(results),
        mistakes=_mistakes(results, stage.parent),
        search=search,
    )
    write_text(stage / "report.html", page)
    write_tables(stage / "tables", tables)
    if with_figures:
        plots |= curves | {f"layer_{name.replace(' ', '_')}": plot for name, plot in layers.items()}
        write_figures(stage / "figures", plots | {"confusion": figures.confusion(counts, results.classes)})


def _curves(results: Results) -> dict[str, Plot]:
    """For each kind of model that was fitted. The folds of a nested search may have different ones."""
    by_kind = defaultdict[tuple[Any, ...], list[Fit]](list)
    for result in results.folds:
        for branch, fits in zip(result.classifier.branches, result.validation.fits, strict=True):
            by_kind[branch.features.source, type(branch.model), *fits[0].curve[0]] += fits
    plots: dict[str, Plot] = {}
    for number, fits in enumerate(by_kind.values(), 1):
        curves = {m: [fit.curve for fit in fits] for m in ("loss", "score") if f"train_{m}" in fits[0].curve[0]}
        if losses := [enumerate(fit.reconstruction, 1) for fit in fits if fit.reconstruction]:
            curves["reconstruction"] = [[{"epoch": n, "train_reconstruction": x} for n, x in own] for own in losses]
        suffix = f"_{number}" * (len(by_kind) > 1)
        plots |= {f"curve_{name}{suffix}": figures.learning_curves(own, name) for name, own in curves.items()}
    return plots


def _mistakes(results: Results, folder: Path) -> list[dict[str, str]]:
    (labels, predicted, *_), confidence = results.answers, results.probabilities.max(1)
    rows = []
    for row in [row for row in np.argsort(-confidence) if labels[row] != predicted[row]][:MISTAKES]:
        item = results.dataset.items[results.items[row]]
        name = item.path.name + (f" at {item.start:g} s" if item.start else "") if item.path else ""
        rows.append(
            {
                "name": name,
                "link": audio_link(folder, item.path, item.start, item.end),
                "text": (item.text or "")[:200] if results.dataset.settings.reads("text") else "",
                "speaker": item.speaker or "",
                "label": results.classes[labels[row]],
                "answer": results.classes[predicted[row]],
                "confidence": summary.percent(confidence[row]),
            }
        )
    return rows
