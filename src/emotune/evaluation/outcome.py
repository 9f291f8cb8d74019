"""The pooled test predictions of a run, and their scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from emotune.corpora.labels import NON_STRESS, STRESS
from emotune.evaluation.dataset import UNLABELLED, Dataset
from emotune.evaluation.protocol import Tested
from emotune.evaluation.recipe import Recipe
from emotune.evaluation.scores import calibration_error, reliability, scores
from emotune.inference.classifier import Classifier
from emotune.inference.familiarity import Familiarity, feature_distances
from emotune.inference.store import SavedModel
from emotune.settings import describe
from emotune.training.job import class_weights

STRESS_CLASSES = (NON_STRESS, STRESS)


@dataclass(frozen=True)
class Outcome:
    dataset: Dataset
    recipe: Recipe
    results: list[Tested]
    classifier: Classifier
    """The one to save."""

    @cached_property
    def items(self) -> np.ndarray:
        return np.concatenate([result.fold.held_out for result in self.results])

    @cached_property
    def probabilities(self) -> np.ndarray:
        return np.concatenate([result.probabilities for result in self.results])

    @cached_property
    def speakers(self) -> list[str | None]:
        return [self.dataset.items[index].speaker_key for index in self.items]

    @cached_property
    def stress(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Each item's stress score, and the decision under its own fold's threshold."""
        parts = [(rule.score(r.probabilities), rule.threshold) for r in self.results if (rule := r.classifier.stress)]
        if not parts:
            return None
        return np.concatenate([score for score, _ in parts]), np.concatenate([score > limit for score, limit in parts])

    @property
    def is_stress_test(self) -> bool:
        """The test corpus has stress labels only, so the stress stage is the test."""
        return bool(self.dataset.labels[self.items[0]] == UNLABELLED)

    @cached_property
    def answers(self) -> tuple[tuple[str, ...], np.ndarray, np.ndarray]:
        """The headline's classes, true labels and predictions."""
        if self.is_stress_test and self.stress:
            return STRESS_CLASSES, self.dataset.stress[self.items].astype(int), self.stress[1].astype(int)
        return self.dataset.classes, self.dataset.labels[self.items], self.probabilities.argmax(1)

    @cached_property
    def reliability(self) -> np.ndarray | None:
        classes, labels, _ = self.answers
        weights = class_weights(labels, len(classes), self.recipe.trainer.balance)[labels]
        return None if self.is_stress_test else reliability(labels, self.probabilities, weights)

    @cached_property
    def metrics(self) -> dict[str, Any]:
        classes, labels, predicted = self.answers
        metrics: dict[str, Any] = {"test": scores(labels, predicted, classes, self.speakers)}
        if self.reliability is not None:
            metrics["test"]["calibration_error"] = calibration_error(self.reliability)
        if stress := self._stress_scores():
            metrics["stress"] = stress
        recipe, splitter = self.recipe, self.dataset.splitter
        corpora = [corpus for corpus in (*recipe.corpora, recipe.test_corpus) if corpus]
        is_proxy = recipe.scenario.target == "stress" and not self.dataset.has_given_stress.all()
        return metrics | {
            "validation": {"uar": float(np.mean([result.validation_uar for result in self.results]))},
            "protocol": {
                "split": "test_data"
                if recipe.test_corpus
                else "official"
                if splitter.is_official
                else recipe.split.kind,
                "folds": len(self.results),
                "speaker_independent": splitter.is_independent(result.fold for result in self.results),
                "per_speaker_normalisation": recipe.per_speaker,
                "synthetic": any(corpus.synthetic for corpus in corpora),
                "labels": "proxy" if is_proxy else "given",
            },
            "data": {
                "corpus": " + ".join(corpus.name for corpus in recipe.corpora),
                "scenario": recipe.scenario.name,
                "classes": list(classes),
                "items": len(self.dataset.items),
                "skipped": len(self.dataset.skipped),
                "extracted": self.dataset.extracted,
            },
            "notes": self.dataset.notes,
        }

    def _stress_scores(self) -> dict[str, Any] | None:
        from sklearn.metrics import roc_auc_score

        counted = self.dataset.stress_labelled(self.items)
        truth = self.dataset.stress[self.items][counted].astype(int)
        if self.stress is None or truth.min() == truth.max():
            return None
        score, decided = (values[counted] for values in self.stress)
        speakers = [speaker for speaker, counts in zip(self.speakers, counted, strict=True) if counts]
        return scores(truth, decided.astype(int), STRESS_CLASSES, speakers) | {
            "auc": float(roc_auc_score(truth, score)),
            "labels": "given" if self.dataset.has_given_stress[self.items].any() else "proxy",
        }

    def prediction_rows(self) -> list[dict[str, Any]]:
        classes, labels, predicted = self.answers
        folds = np.repeat(np.arange(len(self.results)), [len(result.fold.held_out) for result in self.results])
        items = [self.dataset.items[index] for index in self.items]
        columns: dict[str, Any] = {}
        for name, is_wanted in (("path", True), ("start", True), ("end", True), ("text", self.recipe.reads("text"))):
            if is_wanted and any(getattr(item, name) is not None for item in items):
                columns[name] = [getattr(item, name) for item in items]
        columns |= {"speaker": [item.speaker for item in items], "fold": folds.tolist()}
        columns |= {"label": [classes[label] for label in labels], "predicted": [classes[label] for label in predicted]}
        columns |= {f"p_{name}": p.tolist() for name, p in zip(self.dataset.classes, self.probabilities.T, strict=True)}
        if self.stress:
            columns["p_stress"] = self.stress[0].tolist()
        return [{name: values[row] for name, values in columns.items()} for row in np.argsort(self.items)]

    def saved_model(self) -> SavedModel:
        recipe, dataset = self.recipe, self.dataset
        trained = np.arange(len(dataset.items)) if len(self.results) > 1 else self.results[0].fold.train
        familiarity = None
        if recipe.reads("audio"):
            distances = feature_distances(self.classifier, dataset.examples(recipe.features, recipe), trained)
            sounds = [sound for index in trained if (sound := dataset.sounds[index])]
            familiarity = Familiarity.of(sounds, distances, recipe.audio.normalize)
        transcriber = recipe.transcriber if recipe.reads("text") else None
        if transcriber and dataset.was_transcribed:
            transcriber = transcriber.pinned()
        return SavedModel(
            self.classifier,
            recipe.audio,
            recipe.per_speaker,
            familiarity,
            describe(transcriber) if transcriber else None,
        )
