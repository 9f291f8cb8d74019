"""Checked items with their labels, splits and features."""

import time
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from emotune.audio.inspection import ClipInfo, inspect_recordings
from emotune.audio.reader import AudioError
from emotune.cache import fingerprint
from emotune.corpora.item import Item
from emotune.dataset.settings import DataSettings, InputSettings
from emotune.dataset.splits import Fold, Splitter
from emotune.errors import UserError
from emotune.features.examples import Examples
from emotune.features.extraction import extract
from emotune.settings import describe
from emotune.tasks.task import Task
from emotune.workspace import Workspace

UNLABELLED = -1
NO_ITEMS = np.zeros(0, np.int64)
KEPT_BYTES = 2**30


@dataclass
class Dataset:
    settings: DataSettings
    workspace: Workspace
    items: list[Item]
    clips: list[ClipInfo | None]
    twins: np.ndarray
    task: Task
    labels: np.ndarray
    """As the task has them. `UNLABELLED` for the items of a test corpus that has only stress labels."""
    skipped: list[Item]
    notes: list[str]
    """What a reader of the scores must know."""
    was_transcribed: bool
    seconds: float = 0
    extracted: int = 0
    _passes: list[InputSettings] = field(default_factory=list)
    _examples: dict[str, Examples] = field(default_factory=dict)

    @cached_property
    def splitter(self) -> Splitter:
        if not self.task.chooses:  # no rating has a say in a split
            return Splitter(self.settings.split, self.items, np.zeros(len(self.items), int), (), self.twins)
        return Splitter(self.settings.split, self.items, self.labels, self.task.names, self.twins)

    @cached_property
    def folds(self) -> list[Fold]:
        return self.splitter.test_folds()

    @cached_property
    def labelled(self) -> np.ndarray:
        return np.flatnonzero(self.splitter.labels != UNLABELLED)

    @cached_property
    def vote_shares(self) -> np.ndarray | None:
        """(items, classes), where raters disagree and their shares are to be trained on."""
        scenario = self.settings.scenario
        if not self.task.chooses or scenario.votes != "shares" or not any(item.votes for item in self.items):
            return None
        counts, places = np.zeros((len(self.items), self.task.outputs)), {n: p for p, n in enumerate(self.task.names)}
        for own, item, label in zip(counts, self.items, self.labels, strict=True):
            np.add.at(own, [places[vote] for vote in scenario.votes_of(item) if vote in places] or [label], 1)
        return counts / counts.sum(1, keepdims=True) if (np.count_nonzero(counts, 1) > 1).any() else None

    @cached_property
    def stress(self) -> np.ndarray:
        return np.array([self.settings.scenario.stress_of(item) for item in self.items])

    @cached_property
    def has_given_stress(self) -> np.ndarray:
        scenario = self.settings.scenario
        return np.array([scenario.given_stress(item) is not None and not item.stress_is_intent for item in self.items])

    @cached_property
    def _knows_stress(self) -> np.ndarray:
        return np.array([self.settings.scenario.knows_stress(item) for item in self.items])

    def stress_labelled(self, items: np.ndarray) -> np.ndarray:
        """Which of these count in a stress figure: given labels and proxies are never mixed in one."""
        given = self.has_given_stress[items]
        return given if given.any() else self._knows_stress[items]

    @cached_property
    def fingerprint(self) -> str:
        """Studies store this, to notice when their data changes."""
        rows = [
            (item.text, item.speaker and item.speaker.casefold(), item.split, clip and clip.fingerprint)
            for item, clip in zip(self.items, self.clips, strict=True)
        ]
        shares = [] if self.vote_shares is None else [self.vote_shares]
        return fingerprint(rows, self.labels, self.task.names, [fold.held_out for fold in self.folds], *shares)

    def examples(self, inputs: InputSettings, test_items: np.ndarray = NO_ITEMS) -> Examples:
        """A speaker's mean is taken apart among the items that may not be trained on, such as `test_items`."""
        examples = self._extracted(inputs)
        if not inputs.per_speaker:
            return examples
        if not all(self.splitter.speakers):
            raise UserError("per_speaker=true needs a speaker for every clip. Name them, or set per_speaker=false.")
        speakers = np.unique(np.array(self.splitter.speakers), return_inverse=True)[1]
        is_apart = ~np.isin(np.arange(len(self.items)), np.setdiff1d(self.splitter.trainable, test_items))
        speakers[is_apart] += len(self.items)
        return examples.centred_by_speaker(speakers)

    def share_pass(self, inputs: InputSettings) -> None:
        """From now on, features that are columns of these are taken from them."""
        self._passes += [inputs] * (inputs not in self._passes)

    def _extracted(self, inputs: InputSettings) -> Examples:
        for wide in self._passes:
            if (
                wide.features != inputs.features
                and (wide.audio, wide.augment) == (inputs.audio, inputs.augment)
                and (columns := wide.features.pinned().columns_of(inputs.features.pinned())) is not None
            ):
                whole = self._extracted(wide)
                return replace(whole, layout=inputs.features.layout(), values=whole.values.take(columns, 1))
        key = fingerprint(describe(inputs.features), describe(inputs.audio), inputs.augment)
        if key not in self._examples:
            started = time.perf_counter()
            while len(self._examples) > 1 and sum(own.values.nbytes for own in self._examples.values()) > KEPT_BYTES:
                del self._examples[next(iter(self._examples))]
            examples, count = extract(
                inputs.features.pinned(), inputs.audio, self.items, self._clips(inputs), self.workspace, inputs.augment
            )
            if not len(examples.item):
                raise UserError("No item has a transcript. Add a text column, or set transcriber=whisper.")
            self._examples[key] = examples
            self.extracted += count
            self.seconds += time.perf_counter() - started
        return self._examples[key]

    def _clips(self, inputs: InputSettings) -> list[ClipInfo | None]:
        if inputs.audio == self.settings.audio or inputs.features.source != "audio":
            return self.clips
        clips = []
        for item, found in zip(self.items, inspect_recordings(self.items, inputs.audio, self.workspace), strict=True):
            if isinstance(found, AudioError):
                raise UserError(f"{item.name}: {found}")
            clips.append(found)
        return clips
