"""From a run's corpora to its dataset: read, choose the rows, check them, transcribe, and label them."""

import time
from collections.abc import Hashable, Sequence

from emotune.corpora.corpus import Corpus
from emotune.corpora.item import Item
from emotune.dataset.checking import Entry, check_items, reject_bad
from emotune.dataset.class_labelling import NAMED, ClassLabelling
from emotune.dataset.dataset import Dataset
from emotune.dataset.rating_labelling import RatingLabelling, in_training_units
from emotune.dataset.settings import DataSettings
from emotune.dataset.twins import find_twins
from emotune.errors import UserError
from emotune.terminal import say
from emotune.text.transcripts import transcribe_items
from emotune.workspace import Workspace


def load_dataset(settings: DataSettings, workspace: Workspace, bad_listed_in: str = "skipped.csv") -> Dataset:
    started, notes = time.perf_counter(), list[str]()
    main, *added = (read_corpus(corpus, settings, workspace) for corpus in settings.corpora)
    labelling = (RatingLabelling if settings.scenario.target == "ratings" else ClassLabelling)(settings, main, notes)
    entries = check_items(labelling.training(added), settings, workspace, for_stress=labelling.for_stress)
    if settings.test_corpus:
        tests = read_corpus(settings.test_corpus, settings, workspace)
        tests = labelling.testing([item for item in tests if item.split == "test"] or tests)
        checked = check_items(tests, settings, workspace, for_stress=labelling.for_stress)
        entries = _with_test_corpus(entries, checked, settings, workspace, notes)
    entries, unusable = reject_bad(entries, settings.skip_bad, bad_listed_in)
    was_transcribed = any(clip and item.text is None for item, clip in entries)
    entries, wordless = reject_bad(transcribed(entries, settings, workspace), settings.skip_bad, bad_listed_in)
    entries, labels, task = labelling.labelled(entries)
    items, clips = [item for item, _ in entries], [clip for _, clip in entries]
    twins = find_twins(items, clips, settings.audio, workspace)
    dataset = Dataset(
        settings, workspace, items, clips, twins, task, labels, unusable + wordless, notes, was_transcribed
    )
    if not task.chooses:
        dataset.task = in_training_units(dataset)
    speakers = len({*dataset.splitter.speakers} - {None}) or "unknown"
    named = ", ".join(task.names[:NAMED]) + ", ..." * (task.outputs > NAMED)
    say(f"{len(items)} items, {speakers} speakers, {f'{task.outputs} classes' if task.chooses else 'rated'}: {named}")
    dataset.seconds = time.perf_counter() - started
    return dataset


def read_corpus(corpus: Corpus, settings: DataSettings, workspace: Workspace) -> list[Item]:
    assert workspace.cache.folder is not None
    items = corpus.load(workspace.cache.folder, words=settings.scenario.target == "word")
    others = {other.name for other in (*settings.corpora, settings.test_corpus) if other}
    if len(others) > 1 and corpus.has_own_speakers:
        items = [item.having(speaker=f"{corpus.name}/{item.speaker}") if item.speaker else item for item in items]
    return items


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
