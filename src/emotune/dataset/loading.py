"""From a run's corpora to its dataset: read, choose the rows, check them, transcribe, and name the classes."""

import time
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from emotune.corpora.corpus import Corpus
from emotune.corpora.item import Item
from emotune.corpora.labels import NON_STRESS, STRESS
from emotune.dataset.checking import Entry, check_items, reject_bad
from emotune.dataset.dataset import UNLABELLED, Dataset
from emotune.dataset.settings import DataSettings
from emotune.dataset.twins import find_twins
from emotune.errors import UserError
from emotune.tasks.classification import Classification
from emotune.tasks.scenario import Scenario
from emotune.terminal import say
from emotune.text.transcripts import transcribe_items
from emotune.workspace import Workspace

NAMED_CLASSES = 8


def load_dataset(settings: DataSettings, workspace: Workspace) -> Dataset:
    started, scenario, notes = time.perf_counter(), settings.scenario, list[str]()
    corpus = _training_items(settings, workspace, notes)
    for_stress = scenario.target == "stress"
    entries = check_items(_taking_part(corpus, scenario, notes), settings, workspace, for_stress=for_stress)
    is_stress_test = False
    if settings.test_corpus:
        tests = read_corpus(settings.test_corpus, settings, workspace)
        tests = [item for item in tests if item.split == "test"] or tests
        is_stress_test = is_stress_only(tests) and not is_stress_only(corpus) and not for_stress
        tests = tests if is_stress_test else _taking_part(tests, scenario, notes, " of test_data")
        checked = check_items(tests, settings, workspace, for_stress=for_stress or is_stress_test)
        entries = _with_test_corpus(entries, checked, settings, workspace, notes)
    entries, unusable = reject_bad(entries, settings.skip_bad)
    was_transcribed = any(clip and item.text is None for item, clip in entries)
    entries, wordless = reject_bad(transcribed(entries, settings, workspace), settings.skip_bad)

    names = [None if is_stress_test and item.split == "test" else scenario.class_of(item) for item, _ in entries]
    classes = sorted({name for name in names if name})
    scenario.require_classes(classes, corpus)
    if settings.test_corpus and not is_stress_test:
        classes = _shared_classes(entries, names, notes)
    task = Classification(tuple(classes), scenario.stress_rule(classes))
    if is_stress_test and not task.stress:
        raise UserError(
            f"test_data has only stress labels, but scenario={scenario.name} gives no stress score. Try another."
        )
    if unplaced := scenario.unplaced_note(classes):
        notes.append(unplaced)
    numbers = {None: UNLABELLED} | {name: label for label, name in enumerate(classes)}
    kept = [entry for entry, name in zip(entries, names, strict=True) if name in numbers]
    items, clips = [item for item, _ in kept], [clip for _, clip in kept]
    labels = np.array([numbers[name] for name in names if name in numbers])
    if settings.reads("text") and _words_say_nothing(items, labels):
        notes.append(
            "The transcripts carry no signal: the same few sentences occur in every class, "
            "so text alone can only score at chance."
        )
    twins = find_twins(items, clips, settings.audio, workspace)
    dataset = Dataset(
        settings, workspace, items, clips, twins, task, labels, unusable + wordless, notes, was_transcribed
    )
    speakers = len({*dataset.splitter.speakers} - {None}) or "unknown"
    named = ", ".join(classes[:NAMED_CLASSES]) + ", ..." * (len(classes) > NAMED_CLASSES)
    say(f"{len(items)} items, {speakers} speakers, {len(classes)} classes: {named}")
    dataset.seconds = time.perf_counter() - started
    return dataset


def read_corpus(corpus: Corpus, settings: DataSettings, workspace: Workspace) -> list[Item]:
    assert workspace.cache.folder is not None
    items = corpus.load(workspace.cache.folder, words=settings.scenario.target == "word")
    others = {other.name for other in (*settings.corpora, settings.test_corpus) if other}
    if len(others) > 1 and corpus.has_own_speakers:
        items = [item.having(speaker=f"{corpus.name}/{item.speaker}") if item.speaker else item for item in items]
    return items


def is_stress_only(items: Sequence[Item]) -> bool:
    return all(
        item.label in (STRESS, NON_STRESS) or (not item.label and item.stress is not None)
        for item in items
        if not item.problem
    )


def _training_items(settings: DataSettings, workspace: Workspace, notes: list[str]) -> list[Item]:
    """Validation and test come from the main corpus, so a class that it lacks could be neither tuned nor scored."""
    main, *others = (read_corpus(corpus, settings, workspace) for corpus in settings.corpora)
    if not others:
        return main
    for corpus, items in zip(settings.corpora[1:], others, strict=True):
        if is_stress_only(items) and not is_stress_only(main) and settings.scenario.target != "stress":
            raise UserError(f"also={corpus.name} has only stress labels. Use scenario=stress, or test_data.")
    class_of, added = settings.scenario.class_of, [item for items in others for item in items]
    if foreign := {class_of(item) or "" for item in added} - {class_of(item) for item in main} - {""}:
        notes.append(f"Classes that only an added corpus has were left out: {', '.join(sorted(foreign))}.")
    return main + [item.having(split="also") for item in added if class_of(item) not in foreign]


def _taking_part(items: Sequence[Item], scenario: Scenario, notes: list[str], whose: str = "") -> list[Item]:
    kept, left_out = [], Counter[str]()
    for item in items:
        if not item.label or scenario.class_of(item):
            kept.append(item)
        else:
            left_out["several labels" if item.other_labels else item.label] += 1
    if left_out:
        which = ", ".join(f"{label} ({count})" for label, count in left_out.most_common(NAMED_CLASSES))
        which += f" and {len(left_out) - NAMED_CLASSES} more labels" * (len(left_out) > NAMED_CLASSES)
        notes.append(f"scenario={scenario.name} leaves out {left_out.total()} of {len(items)} rows{whose}: {which}.")
    return kept


def _with_test_corpus(
    training: list[Entry], tests: list[Entry], settings: DataSettings, workspace: Workspace, notes: list[str]
) -> list[Entry]:
    """One list whose `split` marks the test corpus as the test set."""
    if settings.split.kind not in ("auto", "holdout"):
        raise UserError(f"test_data is the test set, so split={settings.split.kind} has no meaning. Remove one.")
    training = [entry for entry in training if entry.item.split != "test"]
    both = training + tests
    twins = find_twins([item for item, _ in both], [clip for _, clip in both], settings.audio, workspace)
    identities: list[Hashable] = [
        (item.speaker_key, item.text) if item.text and item.speaker and not clip else twin
        for (item, clip), twin in zip(both, twins.tolist(), strict=True)
    ]
    tested = set(identities[len(training) :])
    unseen = [entry for entry, identity in zip(training, identities, strict=False) if identity not in tested]
    if len(unseen) < len(training):
        notes.append(f"{len(training) - len(unseen)} training items were left out because test_data holds them too.")
    return [Entry(item.having(split=item.split or "train"), clip) for item, clip in unseen] + [
        Entry(item.having(split="test"), clip) for item, clip in tests
    ]


def transcribed(entries: Sequence[Entry], settings: DataSettings, workspace: Workspace) -> list[Entry]:
    lacking = {index: (item, clip) for index, (item, clip) in enumerate(entries) if clip and item.text is None}
    entries = list(entries)
    if settings.reads("text") and settings.transcriber and lacking:
        transcripts = transcribe_items(settings.transcriber.pinned(), settings.audio, [*lacking.values()], workspace)
        for (index, (item, clip)), (text, intent) in zip(lacking.items(), transcripts, strict=True):
            item = item.having(text=text or None)
            if settings.scenario.given_stress(item) is None and intent is not None:
                item = item.having(stress=intent, stress_is_intent=True)
            if not text and not settings.reads("audio"):
                item = item.failing("no words were heard in it. Give its text in a manifest, or remove it.")
            entries[index] = Entry(item, clip)
    return entries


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
