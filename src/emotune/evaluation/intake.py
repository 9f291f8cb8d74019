"""Reading a recipe's corpora, and checking every item before any work is spent."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from emotune.audio.reader import AudioError
from emotune.corpora.corpus import Corpus
from emotune.corpora.item import MAX_TEXT, TOO_MUCH_TEXT, Item
from emotune.corpora.labels import EMOTIONS, NON_STRESS, STRESS, stress_value
from emotune.errors import UserError
from emotune.evaluation.recipe import Recipe
from emotune.features.survey import Sound, Workspace, survey
from emotune.features.transcripts import transcribe_items
from emotune.terminal import say

LISTED = 100


class Entry(NamedTuple):
    item: Item
    sound: Sound | None

    @property
    def content(self) -> str | None:
        """Equal for twins. Many people say the same words, so a text counts only where there is no speaker."""
        if self.sound:
            return self.sound.fingerprint
        return " ".join(self.item.text.casefold().split()) if self.item.text and not self.item.speaker else None


def read_corpus(corpus: Corpus, recipe: Recipe, cache_dir: Path) -> list[Item]:
    root = corpus.locate(cache_dir)
    items = corpus.read_words(root) if recipe.scenario.target == "word" else corpus.read(root)
    others = {other.name for other in (*recipe.corpora, recipe.test_corpus) if other}
    if len(others) > 1 and corpus.has_own_speakers:
        items = [item.having(speaker=f"{corpus.name}/{item.speaker}") if item.speaker else item for item in items]
    return items


def is_stress_only(items: Sequence[Item]) -> bool:
    return all(
        item.label in (STRESS, NON_STRESS) or (not item.label and item.stress is not None)
        for item in items
        if not item.problem
    )


def check(items: Sequence[Item], recipe: Recipe, workspace: Workspace, *, for_stress: bool) -> list[Entry]:
    """Marks each bad item with its problem. Copies of a file under the same name are dropped."""
    _require_input(items, recipe)
    items = [_checked_row(item, recipe, for_stress) for item in items]
    if for_stress and any(stress_value(item.label) is not None for item in items):
        items = [_checked_stress(item) for item in items]
    entries, seen = [], set()
    for item, sound in zip(items, survey(items, recipe.audio, workspace), strict=True):
        if isinstance(sound, AudioError):
            is_needed = recipe.reads("audio") or item.text is None
            entries.append(Entry(item.failing(str(sound)) if is_needed else item, None))
            continue
        if sound and item.path:
            copy = sound.fingerprint, item.having(path=item.path.stem.lower(), row=None)
            if copy in seen:
                continue
            seen.add(copy)
        entries.append(Entry(item, sound))
    return _without_contradictions(entries, recipe, for_stress)


def reject_bad(entries: Sequence[Entry], recipe: Recipe) -> list[Item]:
    """The bad items, when they may be skipped."""
    bad = [item for item, _ in entries if item.problem]
    if bad and (not recipe.skip_bad or len(bad) == len(entries)):
        lines = [f"  {item.name}: {item.problem}" for item in bad[:LISTED]]
        lines += [f"  and {len(bad) - LISTED} more"] * (len(bad) > LISTED)
        remedy = (
            "Mend them, or pass data.skip_bad=true to leave them out."
            if len(bad) < len(entries)
            else "Nothing is left to train on."
        )
        raise UserError("\n".join([f"{len(bad)} of {len(entries)} items cannot be used:", *lines, remedy]))
    if bad:
        say(f"Leaving out {len(bad)} bad items; skipped.csv will list them.")
    return bad


def transcribed(entries: Sequence[Entry], recipe: Recipe, workspace: Workspace) -> list[Entry]:
    lacking = {index: (item, sound) for index, (item, sound) in enumerate(entries) if sound and item.text is None}
    entries = list(entries)
    if recipe.reads("text") and recipe.transcriber and lacking:
        transcripts = transcribe_items(recipe.transcriber.pinned(), recipe.audio, list(lacking.values()), workspace)
        for (index, (item, sound)), (text, intent) in zip(lacking.items(), transcripts, strict=True):
            item = item.having(text=text or None)
            if recipe.scenario.given_stress(item) is None and intent is not None:
                item = item.having(stress=intent, stress_is_intent=True)
            if not text and not recipe.reads("audio"):
                item = item.failing("no words were heard in it. Give its text in a manifest, or remove it.")
            entries[index] = Entry(item, sound)
    return entries


def _require_input(items: Sequence[Item], recipe: Recipe) -> None:
    if recipe.reads("audio") and not any(item.path for item in items):
        raise UserError(
            "The data has no recordings, but these features need speech. Use features=bigram, or add a path column."
        )


def _checked_row(item: Item, recipe: Recipe, for_stress: bool) -> Item:
    if not item.label and not (for_stress and item.stress is not None):
        return item.failing("its label is empty. Fill in the label column, or map yours with data.columns.label=NAME.")
    if recipe.reads("audio") and not item.path:
        return item.failing("it names no recording. Fill in its path.")
    if not recipe.reads("audio") and item.text is None and not (item.path and recipe.transcriber):
        return item.failing("it has no text. Fill it in, or give a recording and a transcriber.")
    if item.text and len(item.text) > MAX_TEXT:
        return item.failing(TOO_MUCH_TEXT)
    return item


def _checked_stress(item: Item) -> Item:
    """Beside labels that mean yes and no, an unknown one (a level 2, say) must not pass for an emotion."""
    if item.stress is None and stress_value(item.label) is None and item.label not in EMOTIONS:
        return item.failing(f"its label reads {item.label!r}, which is neither stress nor non-stress. Write yes or no.")
    return item


def _without_contradictions(entries: list[Entry], recipe: Recipe, for_stress: bool) -> list[Entry]:
    def label_of(item: Item) -> str:
        return (STRESS if recipe.scenario.stress_of(item) else NON_STRESS) if for_stress else item.label

    by_label: dict[str, dict[str, Item]] = defaultdict(dict)
    for item, sound in entries:
        if sound:
            by_label[sound.fingerprint].setdefault(label_of(item), item)
    for index, (item, sound) in enumerate(entries):
        if sound and len(twins := by_label[sound.fingerprint]) > 1:
            label, other = next(pair for pair in twins.items() if pair[0] != label_of(item))
            problem = f"it is labelled {label_of(item)}, but the same recording is {label} in {other.name}. Keep one."
            entries[index] = Entry(item.failing(problem), None)
    return entries
