"""A corpus's audit: the cheap checks, and the labels that a model trained on the other items contradicts."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from emotune.audio.inspection import ClipInfo, inspect_recordings
from emotune.dataset.audit.findings import Finding, cheap_findings, duplicates, reference
from emotune.dataset.audit.shortcuts import shortcut, shortcut_scores
from emotune.dataset.dataset import Dataset
from emotune.dataset.twins import find_twins
from emotune.errors import UserError
from emotune.evaluation.cross_validation import OutOfFold, cross_fit, setups_of
from emotune.evaluation.experiment import Experiment
from emotune.features.examples import Examples
from emotune.training.setup import Runtime

# Any model errs. Labels are in doubt when this share of the items, and of the errors, are errors as confident as the
# model's usual right answer.
DOUBTED_ITEMS, DOUBTED_ERRORS = 0.015, 0.25
JUDGING_FOLDS = 10


@dataclass(frozen=True)
class Audit:
    dataset: Dataset
    examples: list[Examples]
    unseen_speakers: OutOfFold
    held_out: OutOfFold
    """In folds of items. A model that has heard the speaker's other clips judges a label far better."""
    probabilities: np.ndarray
    """For `held_out.items`."""

    @classmethod
    def of(cls, dataset: Dataset, experiment: Experiment) -> "Audit":
        divide = partial(dataset.splitter.covering_folds, dataset.labelled)
        parts = [divide(experiment.data.split.folds, by_speaker=True), divide(JUDGING_FOLDS, by_speaker=False)]
        setups = setups_of(dataset, experiment, Runtime(dataset.workspace.cache, workers=dataset.workspace.workers))
        unseen, held_out = cross_fit(experiment, setups, parts)
        return cls(dataset, [setup.examples for setup in setups], unseen, held_out, _calibrated(dataset, held_out))

    @cached_property
    def labels(self) -> np.ndarray:
        return self.dataset.labels[self.held_out.items]

    @cached_property
    def margins(self) -> np.ndarray:
        """The label's probability less the best other class's."""
        is_label = np.eye(self.dataset.task.outputs, dtype=bool)[self.labels]
        return self.probabilities[is_label] - np.where(is_label, 0, self.probabilities).max(1)

    @cached_property
    def suspects(self) -> list[dict[str, Any]]:
        """Every item whose label the model disputes, the likeliest wrong label first."""
        classes, rows = self.dataset.task.classes, []
        order = np.argsort(self.probabilities[np.arange(len(self.labels)), self.labels], kind="stable")
        for place in order[self.margins[order] < 0]:
            item, probabilities = self.dataset.items[self.held_out.items[place]], self.probabilities[place]
            rows.append(
                {name: getattr(item, name) for name in ("path", "start", "end", "text", "speaker", "row")}
                | {"label": classes[self.labels[place]], "suggested": classes[probabilities.argmax()]}
                | {"p_label": float(probabilities[self.labels[place]]), "p_suggested": float(probabilities.max())}
            )
        return rows

    @cached_property
    def scores(self) -> dict[str, float]:
        dataset, unseen = self.dataset, self.unseen_speakers
        uar = dataset.task.objective(dataset.labels[unseen.items], _calibrated(dataset, unseen))
        scores, by_shortcut = (
            {"model_uar": uar, "chance_uar": dataset.task.chance},
            shortcut_scores(dataset, unseen.folds),
        )
        return scores | ({"shortcut_uar": by_shortcut["uar"]} if by_shortcut else {})

    @cached_property
    def findings(self) -> list[Finding]:
        found = [*self._unusable(), *self._duplicates(), *cheap_findings(self.dataset)]
        if "shortcut_uar" in self.scores:
            found += shortcut(self.dataset, self.scores["shortcut_uar"], self.scores["model_uar"])
        return [*found, *self._doubted()]

    def _unusable(self) -> Iterator[Finding]:
        if bad := self.dataset.skipped:
            message = f"{len(bad):,} items cannot be used. The first is {bad[0].name}: {bad[0].problem}"
            yield Finding("bad_item", message, [f"{reference(item)}: {item.problem}" for item in bad])
        try:
            self.dataset.splitter.test_folds()
        except UserError as error:
            yield Finding("split", f"Training would be refused. {error}")

    def _duplicates(self) -> Iterator[Finding]:
        """One recording under two labels is a bad item, so those are looked at too."""
        dataset, audio = self.dataset, self.dataset.settings.audio
        bad = [item.having(problem=None) for item in dataset.skipped if item.path]
        clips = inspect_recordings(bad, audio, dataset.workspace)
        if not (heard := [pair for pair in zip(bad, clips, strict=True) if isinstance(pair[1], ClipInfo)]):
            return duplicates(dataset.items, dataset.twins)
        items, infos = zip(*zip(dataset.items, dataset.clips, strict=True), *heard, strict=True)
        return duplicates(items, find_twins(items, infos, audio, dataset.workspace))

    def _doubted(self) -> Iterator[Finding]:
        is_right = self.margins > 0
        usual = np.median(self.margins[is_right]) if is_right.any() else np.inf
        doubted = np.argsort(self.margins)[: np.sum(-self.margins > usual)]
        if len(doubted) > max(2, DOUBTED_ITEMS * len(self.labels), DOUBTED_ERRORS * np.sum(~is_right)):
            message = (
                f"A model that never saw them firmly contradicts {len(doubted):,} of {len(self.labels):,} labels. "
                "Listen to the first rows of suspects.csv."
            )
            yield Finding(
                "suspect_label", message, [reference(self.dataset.items[i]) for i in self.held_out.items[doubted]]
            )


def _calibrated(dataset: Dataset, held_out: OutOfFold) -> np.ndarray:
    calibration = dataset.task.calibration(dataset.labels[held_out.items], held_out.logits, balance=1)
    return calibration.estimates(held_out.logits)
