"""The scores of a run on classes, and of its stress stage."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from emotune.corpora.labels import NON_STRESS, STRESS
from emotune.dataset.dataset import UNLABELLED
from emotune.evaluation.intervals import Answers, uar_interval
from emotune.evaluation.raters import class_raters
from emotune.evaluation.tested import Tested
from emotune.tasks.scores import calibration_error, reliability, scores

STRESS_CLASSES = (NON_STRESS, STRESS)


class TestedClasses(Tested):
    @property
    def is_stress_test(self) -> bool:
        """The test corpus has stress labels only, so the stress stage is the test."""
        return bool(self.dataset.labels[self.items[0]] == UNLABELLED)

    @property
    def classes(self) -> tuple[str, ...]:
        """Those of the headline."""
        return STRESS_CLASSES if self.is_stress_test else self.dataset.task.names

    @property
    def labels(self) -> np.ndarray:
        return self.dataset.stress.astype(int) if self.is_stress_test else self.dataset.labels

    def decisions(self, estimates: np.ndarray, columns: dict[str, list[Any]]) -> np.ndarray:
        return _is_stress(columns) if self.is_stress_test else estimates.argmax(1)

    @property
    def validation_answers(self) -> Answers | None:
        return None if self.is_stress_test else super().validation_answers

    @cached_property
    def reliability(self) -> np.ndarray | None:
        if self.is_stress_test:
            return None
        labels = self.answers.labels
        return reliability(labels, self.estimates, self.dataset.task.weights(labels, self.balance))

    def scores(self) -> dict[str, Any]:
        test = _scored(self.answers, self.classes, self.validation_answers)
        if self.reliability is not None:
            test["calibration_error"] = calibration_error(self.reliability)
        raters = None if self.is_stress_test else class_raters(self.dataset, self.items, self.answers.predicted)
        return {
            name: own for name, own in {"test": test, "stress": self._stress_scores(), "raters": raters}.items() if own
        }

    def described(self) -> dict[str, Any]:
        return {"classes": list(self.classes), "trained_classes": list(self.dataset.task.names)}

    def table(self) -> dict[str, list[Any]]:
        labels, predicted = ([self.classes[label] for label in own] for own in self.answers[:2])
        # A column named stress would be read back as a label.
        return (
            {"label": labels} | {n: own for n, own in self.columns.items() if n != "stress"} | {"predicted": predicted}
        )

    def _stress_answers(self, items: np.ndarray, columns: dict[str, list[Any]]) -> Answers:
        counted = self.dataset.stress_labelled(items)
        return self.answers_for(items[counted], _is_stress(columns)[counted], self.dataset.stress.astype(int))

    def _stress_scores(self) -> dict[str, Any] | None:
        from sklearn.metrics import roc_auc_score

        if "stress" not in self.columns:
            return None
        answers, validation = self._stress_answers(self.items, self.columns), None
        if len(np.unique(answers.labels)) < 2:
            return None
        if self.validation_answers:
            (only,) = self.folds
            columns = only.classifier.task.columns(only.validation_estimates)
            validation = self._stress_answers(only.validation.items, columns)
        stress_scores = np.array(self.columns["p_stress"])[self.dataset.stress_labelled(self.items)]
        return _scored(answers, STRESS_CLASSES, validation) | {
            "auc": float(roc_auc_score(answers.labels, stress_scores)),
            "labels": "given" if self.dataset.has_given_stress[self.items].any() else "proxy",
        }


def _is_stress(columns: dict[str, list[Any]]) -> np.ndarray:
    return (np.array(columns["stress"]) == STRESS).astype(int)


def _scored(answers: Answers, classes: Sequence[str], validation: Answers | None) -> dict[str, Any]:
    low, high, over = uar_interval(answers, validation)
    return scores(answers.labels, answers.predicted, classes) | {"uar_ci": [low, high], "uar_ci_over": over}
