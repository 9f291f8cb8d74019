"""The pooled test predictions of a run, and their scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from emotune.corpora.labels import NON_STRESS, STRESS
from emotune.dataset.audit.findings import cheap_findings, duplicates
from emotune.dataset.audit.shortcuts import shortcut, shortcut_scores
from emotune.dataset.dataset import UNLABELLED, Dataset
from emotune.evaluation.experiment import Experiment
from emotune.evaluation.groups import group_scores, groups_of, real_gaps
from emotune.evaluation.intervals import Answers, uar_interval
from emotune.evaluation.protocol import FoldResult
from emotune.inference.classifier import Classifier
from emotune.tasks.scores import calibration_error, reliability, scores

STRESS_CLASSES = (NON_STRESS, STRESS)


@dataclass(frozen=True)
class Results:
    dataset: Dataset
    experiment: Experiment
    folds: list[FoldResult]
    classifier: Classifier
    """The one to save."""

    @cached_property
    def items(self) -> np.ndarray:
        return np.concatenate([result.fold.held_out for result in self.folds])

    @cached_property
    def probabilities(self) -> np.ndarray:
        return np.concatenate([result.probabilities for result in self.folds])

    @cached_property
    def columns(self) -> dict[str, list[Any]]:
        """What each item's own fold says of it."""
        parts = [result.classifier.task.columns(result.probabilities) for result in self.folds]
        return {name: [value for part in parts for value in part[name]] for name in parts[0]}

    @property
    def is_stress_test(self) -> bool:
        """The test corpus has stress labels only, so the stress stage is the test."""
        return bool(self.dataset.labels[self.items[0]] == UNLABELLED)

    @property
    def classes(self) -> tuple[str, ...]:
        """Those of the headline."""
        return STRESS_CLASSES if self.is_stress_test else self.dataset.task.classes

    @cached_property
    def answers(self) -> Answers:
        """Those of the headline."""
        if self.is_stress_test:
            return self._stress_answers(self.items, self.columns["stress"])
        return self.answers_for(self.items, self.probabilities.argmax(1))

    def answers_for(self, items: np.ndarray, predicted: np.ndarray, labels: np.ndarray | None = None) -> Answers:
        dataset = self.dataset
        speakers = [dataset.splitter.speakers[index] for index in items]
        return Answers((dataset.labels if labels is None else labels)[items], predicted, speakers, dataset.twins[items])

    def _stress_answers(self, items: np.ndarray, decisions: Sequence[str] | np.ndarray) -> Answers:
        return self.answers_for(items, (np.array(decisions) == STRESS).astype(int), self.dataset.stress.astype(int))

    @cached_property
    def reliability(self) -> np.ndarray | None:
        if self.is_stress_test:
            return None
        labels = self.answers.labels
        weights = self.dataset.task.weights(labels, self.experiment.training.trainer.balance)
        return reliability(labels, self.probabilities, weights)

    @cached_property
    def validation_score(self) -> float:
        task, labels = self.dataset.task, self.dataset.labels
        return float(
            np.mean([task.objective(labels[own.validation.items], own.validation_probabilities) for own in self.folds])
        )

    @cached_property
    def metrics(self) -> dict[str, Any]:
        dataset, settings, splitter = self.dataset, self.dataset.settings, self.dataset.splitter
        metrics: dict[str, Any] = {"test": _scored(self.answers, self.classes, self._validation_answers())}
        if self.reliability is not None:
            metrics["test"]["calibration_error"] = calibration_error(self.reliability)
        if stress := self._stress_scores():
            metrics["stress"] = stress
        folds = [result.fold for result in self.folds]
        is_proxy = settings.scenario.target == "stress" and not dataset.has_given_stress.all()
        found = [*duplicates(dataset.items, dataset.twins), *cheap_findings(dataset)]
        if by_shortcut := shortcut_scores(dataset, folds):
            metrics["test"]["shortcut"] = by_shortcut
            found += shortcut(dataset, by_shortcut["uar"], metrics["test"]["uar"])
        groups = groups_of([dataset.items[index] for index in self.items], self.answers.labels)
        return metrics | {
            "groups": {
                column: {value: group_scores(self.answers, chosen) for value, chosen in members.items()}
                for column, members in groups.items()
            },
            "gaps": [gap._asdict() for gap in real_gaps(self.answers, groups)],
            "findings": [{"kind": kind, "message": message} for kind, message, _ in found],
            "validation": {"uar": self.validation_score},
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
                "classes": list(self.classes),
                "trained_classes": list(dataset.task.classes),
                "items": len(dataset.items),
                "skipped": len(dataset.skipped),
                "extracted": dataset.extracted,
            },
            "notes": dataset.notes + splitter.cautions(folds),
        }

    def _validation_answers(self, *, stress: bool = False) -> Answers | None:
        """The training speakers of a single test fold. After cross-validation every speaker has been tested."""
        if len(self.folds) > 1 or self.is_stress_test:
            return None
        (only,) = self.folds
        items, probabilities = only.validation.items, only.validation_probabilities
        if not stress:
            return self.answers_for(items, probabilities.argmax(1))
        counted = self.dataset.stress_labelled(items)
        return self._stress_answers(items[counted], only.classifier.task.columns(probabilities[counted])["stress"])

    def _stress_scores(self) -> dict[str, Any] | None:
        from sklearn.metrics import roc_auc_score

        if "stress" not in self.columns:
            return None
        counted = self.dataset.stress_labelled(self.items)
        answers = self._stress_answers(self.items[counted], np.array(self.columns["stress"])[counted])
        if len(np.unique(answers.labels)) < 2:
            return None
        return _scored(answers, STRESS_CLASSES, self._validation_answers(stress=True)) | {
            "auc": float(roc_auc_score(answers.labels, np.array(self.columns["p_stress"])[counted])),
            "labels": "given" if self.dataset.has_given_stress[self.items].any() else "proxy",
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
        columns["label"] = [self.classes[label] for label in self.answers.labels]
        # A column named stress would be read back as a label.
        columns |= {name: values for name, values in self.columns.items() if name != "stress"}
        columns["predicted"] = [self.classes[label] for label in self.answers.predicted]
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


def _scored(answers: Answers, classes: Sequence[str], validation: Answers | None) -> dict[str, Any]:
    low, high, over = uar_interval(answers, validation)
    return scores(answers.labels, answers.predicted, classes) | {"uar_ci": [low, high], "uar_ci_over": over}
