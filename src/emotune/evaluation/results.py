"""The pooled test predictions of a run, and their scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from emotune.dataset.audit.findings import cheap_findings, duplicates
from emotune.dataset.audit.shortcuts import shortcut, shortcut_scores
from emotune.dataset.dataset import Dataset
from emotune.evaluation.experiment import Experiment
from emotune.evaluation.groups import group_scores, groups_of, real_gaps
from emotune.evaluation.intervals import Answers
from emotune.evaluation.protocol import FoldResult
from emotune.evaluation.tested import Tested
from emotune.evaluation.tested_classes import TestedClasses
from emotune.evaluation.tested_ratings import TestedRatings
from emotune.inference.classifier import Classifier


@dataclass(frozen=True)
class Results:
    dataset: Dataset
    experiment: Experiment
    folds: list[FoldResult]
    classifier: Classifier
    """The one to save."""

    @cached_property
    def tested(self) -> Tested:
        kind = TestedClasses if self.dataset.task.chooses else TestedRatings
        return kind(self.dataset, self.folds, self.experiment.training.trainer.balance)

    @property
    def items(self) -> np.ndarray:
        return self.tested.items

    @property
    def answers(self) -> Answers:
        """Those of the headline."""
        return self.tested.answers

    @cached_property
    def metrics(self) -> dict[str, Any]:
        dataset, settings, splitter = self.dataset, self.dataset.settings, self.dataset.splitter
        metrics, metric, folds = self.tested.scores(), dataset.task.metric, [result.fold for result in self.folds]
        is_proxy = settings.scenario.target == "stress" and not dataset.has_given_stress.all()
        found = [*duplicates(dataset.items, dataset.twins), *cheap_findings(dataset)]
        if by_shortcut := shortcut_scores(dataset, folds):
            metrics["test"]["shortcut"] = by_shortcut
            found += shortcut(dataset, by_shortcut[metric], metrics["test"][metric])
        groups = groups_of([dataset.items[index] for index in self.items], self.answers.labels)
        return metrics | {
            "groups": {
                column: {value: group_scores(self.answers, chosen) for value, chosen in members.items()}
                for column, members in groups.items()
            },
            "gaps": [gap.named(metric) for gap in real_gaps(self.answers, groups)],
            "findings": [{"kind": kind, "message": message} for kind, message, _ in found],
            "validation": {metric: self.tested.validation_score},
            "protocol": {
                "split": "test_data" if settings.test_corpus else splitter.kind,
                "folds": len(folds),
                "speaker_independent": splitter.is_independent(folds),
                "per_speaker_normalisation": any(branch.per_speaker for branch in self.classifier.branches),
                "synthetic": any(corpus and corpus.synthetic for corpus in (*settings.corpora, settings.test_corpus)),
                "labels": "proxy" if is_proxy else "given",
            },
            "data": {
                "corpus": " + ".join(corpus.name for corpus in settings.corpora),
                "scenario": settings.scenario.name,
                **self.tested.described(),
                "items": len(dataset.items),
                "skipped": len(dataset.skipped),
                "extracted": dataset.extracted,
            },
            "notes": dataset.notes + splitter.cautions(folds),
        }

    def prediction_rows(self) -> list[dict[str, Any]]:
        items = [self.dataset.items[index] for index in self.items]
        inputs = ("path", "start", "end", *["text"] * self.dataset.settings.reads("text"))
        columns: dict[str, Any] = {name: [getattr(item, name) for item in items] for name in inputs}
        columns = {name: values for name, values in columns.items() if any(value is not None for value in values)}
        columns["speaker"] = [item.speaker for item in items]
        columns["fold"] = [number for number, result in enumerate(self.folds) for _ in result.fold.held_out]
        if len(np.unique(twins := self.dataset.twins[self.items])) < len(items):
            columns["twin_group"] = twins.tolist()
        columns |= self.tested.table()
        others = [
            {"text": item.text, "sex": item.sex, "stress_label": _yes_or_no(item.stress)} | dict(item.columns)
            for item in items
        ]
        for name in dict.fromkeys(name for own in others for name, cell in own.items() if cell):
            if name != "text" or "text" not in columns:
                columns[f"data_{name}" if name in columns else name] = [own.get(name) for own in others]
        return [{name: values[row] for name, values in columns.items()} for row in np.argsort(self.items)]


def _yes_or_no(value: bool | None) -> str | None:
    return {True: "yes", False: "no", None: None}[value]
