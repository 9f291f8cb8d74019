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
from emotune.evaluation.headline import headline_score
from emotune.evaluation.intervals import Answers
from emotune.evaluation.raters import agreement
from emotune.evaluation.suspects import Suspects, suspects_of
from emotune.features.examples import Examples
from emotune.training.setup import Runtime

# Raters of emotion seldom agree well, so only an alpha below this is a finding.
POOR_AGREEMENT = 0.4
JUDGING_FOLDS = 10
ITEM_FIELDS = ("path", "start", "end", "text", "speaker", "row")


@dataclass(frozen=True)
class Audit:
    dataset: Dataset
    examples: list[Examples]
    unseen_speakers: OutOfFold
    held_out: OutOfFold
    """In folds of items. A model that has heard the speaker's other clips judges a label far better."""
    estimates: np.ndarray
    """For `held_out.items`."""

    @classmethod
    def of(cls, dataset: Dataset, experiment: Experiment) -> "Audit":
        divide = partial(dataset.splitter.covering_folds, dataset.labelled)
        parts = [divide(experiment.data.split.folds, by_speaker=True), divide(JUDGING_FOLDS, by_speaker=False)]
        setups = setups_of(dataset, experiment, Runtime(dataset.workspace.cache, workers=dataset.workspace.workers))
        unseen, held_out = cross_fit(experiment, setups, parts)
        return cls(dataset, [setup.examples for setup in setups], unseen, held_out, _calibrated(dataset, held_out))

    @cached_property
    def disputed(self) -> Suspects:
        return suspects_of(self.dataset.task, self.dataset.labels[self.held_out.items], self.estimates)

    @cached_property
    def suspects(self) -> list[dict[str, Any]]:
        """Every item whose label the model disputes, the likeliest wrong label first."""
        return [
            {name: getattr(self.dataset.items[self.held_out.items[place]], name) for name in ITEM_FIELDS}
            | dict(zip(self.disputed.names, cells, strict=True))
            for place, cells in self.disputed.rows
        ]

    @cached_property
    def scores(self) -> dict[str, float]:
        dataset, unseen, metric = self.dataset, self.unseen_speakers, self.dataset.task.metric
        predicted = dataset.task.decisions(_calibrated(dataset, unseen))
        model = headline_score(Answers(dataset.labels[unseen.items], predicted, ()))
        scores = {f"model_{metric}": model, f"chance_{metric}": dataset.task.chance}
        by_shortcut = shortcut_scores(dataset, unseen.folds)
        return scores | ({f"shortcut_{metric}": by_shortcut[metric]} if by_shortcut else {})

    @cached_property
    def alphas(self) -> dict[str, float]:
        return agreement(self.dataset)

    @cached_property
    def findings(self) -> list[Finding]:
        found, metric = (
            [*self._unusable(), *self._duplicates(), *cheap_findings(self.dataset)],
            self.dataset.task.metric,
        )
        if (of_shortcut := self.scores.get(f"shortcut_{metric}")) is not None:
            found += shortcut(self.dataset, of_shortcut, self.scores[f"model_{metric}"])
        for name, alpha in self.alphas.items():
            if alpha < POOR_AGREEMENT:
                message = f"The raters agree poorly on the {name}: Krippendorff's alpha is {alpha:.2f}."
                found.append(Finding("agreement", f"{message} That limits what any model can score.", [name]))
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
        if len(doubted := self.disputed.doubted):
            message = (
                f"A model that never saw them firmly contradicts {len(doubted):,} of {len(self.estimates):,} labels. "
                "Listen to the first rows of suspects.csv."
            )
            yield Finding(
                "suspect_label", message, [reference(self.dataset.items[i]) for i in self.held_out.items[doubted]]
            )


def _calibrated(dataset: Dataset, held_out: OutOfFold) -> np.ndarray:
    calibration = dataset.task.calibration(dataset.labels[held_out.items], held_out.logits, balance=1)
    return calibration.estimates(held_out.logits)
