"""`report.html`, and its figures and tables as files."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from emotune.evaluation.results import Results
from emotune.evaluation.suspects import suspects_of
from emotune.evaluation.tested import Tested
from emotune.evaluation.tested_classes import TestedClasses
from emotune.files import write_text
from emotune.report import figures, summary
from emotune.report.embeddings import layer_pictures
from emotune.report.exports import write_figures, write_tables
from emotune.report.figures import Plot
from emotune.report.importance import family_importance
from emotune.report.methods import methods_paragraph
from emotune.report.pages import listed_item, render
from emotune.report.rater_text import TIE_RULE
from emotune.report.rating_figures import rating_plots
from emotune.report.rating_text import amount
from emotune.report.search_section import SearchRecord
from emotune.report.tables import confusion_counts, run_tables
from emotune.training.setup import Fit

MISTAKES = 15


def write_report(
    stage: Path, results: Results, metrics: dict[str, Any], search: SearchRecord | None, with_figures: bool
) -> None:
    """Into `stage`, whose files will move up into the run's folder."""
    tested, metric = results.tested, results.dataset.task.metric
    tables, curves, layers = run_tables(tested, metrics), _curves(results), layer_pictures(results)
    if isinstance(tested, TestedClasses):
        counts, plots = confusion_counts(tested), dict[str, Plot]()
        template, own = "classes.html", {"classes": tested.classes, "counts": counts.tolist()}
        plots["confusion"] = figures.confusion(counts, tested.classes)
        if tested.reliability is not None:
            plots["calibration"] = figures.reliability(tested.reliability)
    else:
        template, own, plots = "ratings.html", {}, rating_plots(tested)
    if metrics["groups"]:
        plots["groups"] = figures.group_intervals(metrics["groups"], metrics["test"][metric], metric)
    if search:
        plots["search"] = figures.best_so_far(search.rows, search.workers, metric)
        tables |= {"leaderboard": board} if (board := search.leaderboard()) else {"winner": search.winner_table()}
    page = render(
        template,
        metrics=metrics,
        headline=summary.headline(metrics),
        cautions=summary.cautions(metrics),
        methods=methods_paragraph(results, metrics),
        tables=tables,
        plots=plots,
        curves=curves,
        layers=layers,
        families=family_importance(results),
        mistakes=list(islice(_mistakes(tested, stage.parent), MISTAKES)),
        search=search,
        tie_rule=TIE_RULE,
        **own,
    )
    write_text(stage / "report.html", page)
    write_tables(stage / "tables", tables)
    if with_figures:
        plots |= curves | {f"layer_{name.replace(' ', '_')}": plot for name, plot in layers.items()}
        write_figures(stage / "figures", plots)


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
        plots |= {
            f"curve_{name}{suffix}": figures.learning_curves(own, name, results.dataset.task.metric)
            for name, own in curves.items()
        }
    return plots


def _mistakes(tested: Tested, folder: Path) -> Iterator[dict[str, Any]]:
    dataset, (labels, predicted, *_) = tested.dataset, tested.answers
    if isinstance(tested, TestedClasses):
        confidence = tested.estimates.max(1)
        found: Iterable[tuple[int, Sequence[str]]] = (
            (row, [tested.classes[labels[row]], tested.classes[predicted[row]], summary.percent(confidence[row])])
            for row in np.argsort(-confidence)
            if labels[row] != predicted[row]
        )
    else:
        disputed = suspects_of(dataset.task, labels, predicted).rows
        found = ((row, [target, amount(rated), amount(estimate)]) for row, (target, rated, estimate, _) in disputed)
    for row, cells in found:
        yield listed_item(dataset.items[tested.items[row]], cells, folder, dataset.settings.reads("text"))
