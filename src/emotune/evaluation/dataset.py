"""A recipe's checked items with their classes, splits and features."""

import time
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from emotune.audio.reader import AudioError
from emotune.cache import fingerprint
from emotune.corpora.item import Item
from emotune.errors import UserError
from emotune.evaluation.intake import Entry, check, is_stress_only, read_corpus, reject_bad, transcribed
from emotune.evaluation.recipe import Recipe
from emotune.evaluation.splits import Fold, Splitter
from emotune.features.examples import Examples
from emotune.features.extraction import extract
from emotune.features.feature_set import FeatureSet
from emotune.features.survey import Sound, Workspace, survey
from emotune.settings import describe
from emotune.terminal import say

UNLABELLED = -1
KEPT_FEATURE_SETS = 3


@dataclass
class Dataset:
    recipe: Recipe
    workspace: Workspace
    items: list[Item]
    sounds: list[Sound | None]
    classes: tuple[str, ...]
    labels: np.ndarray
    """`UNLABELLED` for the items of a test corpus that has only stress labels."""
    skipped: list[Item]
    notes: list[str]
    """What a reader of the scores must know."""
    was_transcribed: bool
    seconds: float = 0
    extracted: int = 0
    _examples: dict[str, Examples] = field(default_factory=dict)

    @cached_property
    def splitter(self) -> Splitter:
        contents = [Entry(*pair).content for pair in zip(self.items, self.sounds, strict=True)]
        return Splitter(self.recipe.split, self.items, self.labels, self.classes, contents)

    @cached_property
    def folds(self) -> list[Fold]:
        return self.splitter.test_folds()

    @cached_property
    def stress(self) -> np.ndarray:
        return np.array([self.recipe.scenario.stress_of(item) for item in self.items])

    @cached_property
    def has_given_stress(self) -> np.ndarray:
        scenario = self.recipe.scenario
        return np.array([scenario.given_stress(item) is not None and not item.stress_is_intent for item in self.items])

    def stress_labelled(self, items: np.ndarray) -> np.ndarray:
        """Which of these count in a stress figure: given labels and proxies are never mixed in one."""
        given = self.has_given_stress[items]
        return given if given.any() else ~given

    @cached_property
    def fingerprint(self) -> str:
        rows = [
            (i.text, i.speaker_key, i.split, s and s.fingerprint) for i, s in zip(self.items, self.sounds, strict=True)
        ]
        return fingerprint(rows, self.labels, self.classes, [fold.held_out for fold in self.folds])

    def examples(self, features: FeatureSet, recipe: Recipe) -> Examples:
        """`recipe` may differ from the dataset's own in what a search varies."""
        key = fingerprint(describe(features), describe(recipe.audio), recipe.augment, recipe.per_speaker)
        if key not in self._examples:
            started = time.perf_counter()
            while len(self._examples) >= KEPT_FEATURE_SETS:
                del self._examples[next(iter(self._examples))]
            self._examples[key] = self._extract(features.pinned(), recipe)
            self.seconds += time.perf_counter() - started
        return self._examples[key]

    def _extract(self, features: FeatureSet, recipe: Recipe) -> Examples:
        sounds = self.sounds
        if recipe.audio != self.recipe.audio and features.source == "audio":
            found = survey(self.items, recipe.audio, self.workspace)
            if faults := [
                f"{i.name}: {s}" for i, s in zip(self.items, found, strict=True) if isinstance(s, AudioError)
            ]:
                raise UserError(faults[0])
            sounds = [sound for sound in found if not isinstance(sound, AudioError)]
        examples, extracted = extract(features, recipe.audio, self.items, sounds, self.workspace, recipe.augment)
        self.extracted += extracted
        if not len(examples.item):
            raise UserError("No item has a transcript. Add a text column, or set transcriber=whisper.")
        if not (recipe.per_speaker and features.source == "audio"):
            return examples
        if not all(self.splitter.speakers):
            raise UserError("per_speaker=true needs a speaker for every clip. Name them, or set per_speaker=false.")
        return examples.centred_by_speaker(np.array(self.splitter.speakers))


def prepare(recipe: Recipe, workspace: Workspace, cache_dir: Path) -> Dataset:
    started, scenario, notes = time.perf_counter(), recipe.scenario, list[str]()
    everything, *added = (read_corpus(corpus, recipe, cache_dir) for corpus in recipe.corpora)
    for corpus, items in zip(recipe.corpora[1:], added, strict=True):
        if is_stress_only(items) and not is_stress_only(everything) and scenario.target != "stress":
            raise UserError(f"also={corpus.name} has only stress labels. Use scenario=stress, or test_data.")
    everything += _added(everything, [item for items in added for item in items], recipe, notes)
    entries = check(_taking_part(everything, recipe), recipe, workspace, for_stress=scenario.target == "stress")
    stress_test = False
    if recipe.test_corpus:
        tests = read_corpus(recipe.test_corpus, recipe, cache_dir)
        tests = [item for item in tests if item.split == "test"] or tests
        stress_test = is_stress_only(tests) and not is_stress_only(everything) and scenario.target != "stress"
        tests = tests if stress_test else _taking_part(tests, recipe)
        entries = _joined(
            entries,
            check(tests, recipe, workspace, for_stress=stress_test or scenario.target == "stress"),
            recipe,
            notes,
        )
    skipped = reject_bad(entries, recipe) if entries else []
    was_transcribed = any(sound and item.text is None for item, sound in entries)
    entries = transcribed([entry for entry in entries if not entry.item.problem], recipe, workspace)
    skipped += reject_bad(entries, recipe) if entries else []
    entries = [entry for entry in entries if not entry.item.problem]

    names = [None if stress_test and item.split == "test" else scenario.class_of(item) for item, _ in entries]
    classes = sorted({name for name in names if name})
    scenario.require_classes(classes, everything)
    if recipe.test_corpus and not stress_test:
        classes = _shared_classes(entries, names, notes)
    kept = [index for index, name in enumerate(names) if name is None or name in classes]
    places = {name: label for label, name in enumerate(classes)}
    labels = np.array([places.get(names[index], UNLABELLED) for index in kept])  # type: ignore[arg-type]
    items, sounds = [entries[index].item for index in kept], [entries[index].sound for index in kept]
    dataset = Dataset(recipe, workspace, items, sounds, tuple(classes), labels, skipped, notes, was_transcribed)
    if stress_test and not scenario.stress_rule(classes):
        raise UserError(
            f"test_data has only stress labels, but scenario={scenario.name} gives no stress score. Try another."
        )
    if recipe.reads("text") and _words_say_nothing(items, labels):
        notes.append(
            "The transcripts carry no signal: the same few sentences occur in every class, "
            "so text alone can only score at chance."
        )
    speakers = len({*dataset.splitter.speakers} - {None}) or "unknown"
    named = ", ".join(classes[:8]) + ", ..." * (len(classes) > 8)
    say(f"{len(items)} items, {speakers} speakers, {len(dataset.folds)} test fold(s), {len(classes)} classes: {named}")
    dataset.seconds = time.perf_counter() - started
    return dataset


def _taking_part(items: Sequence[Item], recipe: Recipe) -> list[Item]:
    return [item for item in items if not item.label or recipe.scenario.class_of(item)]


def _added(main: Sequence[Item], others: Sequence[Item], recipe: Recipe, notes: list[str]) -> list[Item]:
    """Validation and test come from the main corpus, so a class that it lacks could be neither tuned nor scored."""
    if not others:
        return []
    class_of = recipe.scenario.class_of
    foreign = {class_of(item) or "" for item in others} - {class_of(item) for item in main} - {""}
    if foreign:
        notes.append(f"Classes that only an added corpus has were left out: {', '.join(sorted(foreign))}.")
    return [item.having(split="also") for item in others if class_of(item) not in foreign]


def _joined(training: list[Entry], tests: list[Entry], recipe: Recipe, notes: list[str]) -> list[Entry]:
    """One list whose `split` marks the test corpus as the test set."""
    if recipe.split.kind != "holdout":
        raise UserError(f"test_data is the test set, so split={recipe.split.kind} has no meaning. Remove one of them.")

    def identity(entry: Entry) -> Hashable:
        return entry.content or (entry.item.text and (entry.item.speaker_key, entry.item.text))

    tested = set(map(identity, tests)) - {None}
    training = [entry for entry in training if entry.item.split != "test"]
    unseen = [entry for entry in training if identity(entry) not in tested]
    if len(unseen) < len(training):
        notes.append(f"{len(training) - len(unseen)} training items were left out because test_data holds them too.")
    return [Entry(item.having(split=item.split or "train"), sound) for item, sound in unseen] + [
        Entry(item.having(split="test"), sound) for item, sound in tests
    ]


def _shared_classes(entries: Sequence[Entry], names: Sequence[str | None], notes: list[str]) -> list[str]:
    trained, tested = (
        {name for (item, _), name in zip(entries, names, strict=True) if name and (item.split == "test") == is_test}
        for is_test in (False, True)
    )
    if len(trained & tested) < 2:
        raise UserError(
            f"The corpora share fewer than two classes: {sorted(trained)} against {sorted(tested)}. Rename the labels."
        )
    if trained != tested:
        notes.append(f"Classes that only one corpus has were left out: {', '.join(sorted(trained ^ tested))}.")
    return sorted(trained & tested)


def _words_say_nothing(items: Sequence[Item], labels: np.ndarray) -> bool:
    """True when texts repeat, and even a table of the best class for each text would do little better than chance."""
    shares: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(labels.max() + 1))
    counts = np.bincount(labels[labels >= 0])
    for item, label in zip(items, labels, strict=True):
        if item.text and label >= 0:
            shares[item.text][label] += 1 / counts[label]
            if len(shares) > len(items) / 4:
                return False
    return sum(share.max() for share in shares.values()) / len(counts) < 1 / len(counts) + 0.15
