"""Checking every item before any work is spent, and listing all faults together."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import structs

from emotune.audio.inspection import ClipInfo, inspect_recordings
from emotune.audio.reader import AudioError
from emotune.corpora.item import MAX_TEXT, TOO_MUCH_TEXT, Item
from emotune.corpora.labels import NON_STRESS, STRESS
from emotune.corpora.speakers import MAYBE_PLACEHOLDERS
from emotune.dataset.settings import DataSettings
from emotune.errors import UserError
from emotune.tasks.scenario import Scenario
from emotune.terminal import say
from emotune.workspace import Workspace

LISTED = 100
LISTED_ALIKE = 8
"""More items with one kind of fault make one line."""


class Entry(NamedTuple):
    item: Item
    clip: ClipInfo | None


def check_items(
    items: Sequence[Item], settings: DataSettings, workspace: Workspace, *, for_stress: bool
) -> list[Entry]:
    """Marks each bad item with its problem. Copies of a file under the same name are dropped."""
    if settings.reads("audio") and items and not any(item.path for item in items):
        raise UserError(
            "The data has no recordings, but these features need speech. Use features=bigram, or add a path column."
        )
    items = [_checked_row(item, settings, for_stress) for item in items]
    if for_stress:
        items = _checked_stress(items, settings.scenario)
    _mention_placeholders(items)
    entries, seen = [], set()
    for item, clip in zip(items, inspect_recordings(items, settings.audio, workspace), strict=True):
        if isinstance(clip, AudioError):
            is_needed = settings.reads("audio") or item.text is None
            entries.append(Entry(item.failing(str(clip)) if is_needed else item, None))
            continue
        if clip and item.path:
            copy = (
                clip.fingerprint,
                item.having(path=item.path.stem.lower(), row=None, speaker=item.speaker_key, columns=(), votes=()),
            )
            if copy in seen:
                continue
            seen.add(copy)
        entries.append(Entry(item, clip))
    return _without_contradictions(entries, settings.scenario, for_stress)


def reject_bad(
    entries: Sequence[Entry], may_skip: bool, listed_in: str = "skipped.csv"
) -> tuple[list[Entry], list[Item]]:
    """The good entries, and the bad items if they may be skipped."""
    bad = [item for item, _ in entries if item.problem]
    unexpected = [item for item in bad if not item.is_known_bad]
    if (unexpected and not may_skip) or (bad and len(bad) == len(entries)):
        faulty = unexpected or bad
        remedy = (
            "Mend them, or pass data.skip_bad=true to leave them out."
            if len(bad) < len(entries)
            else "Nothing is left to train on."
        )
        raise UserError("\n".join([f"{len(faulty)} of {len(entries)} items cannot be used:", *_lines(faulty), remedy]))
    if unexpected:
        say(f"Leaving out {len(unexpected)} bad items; {listed_in} will list them.")
    if known := len(bad) - len(unexpected):
        say(f"Leaving out {known} files that are known to be bad in the corpus's release; {listed_in} will list them.")
    return [entry for entry in entries if not entry.item.problem], bad


def _lines(bad: Sequence[Item]) -> list[str]:
    kinds: dict[tuple[str, ...], list[Item]] = defaultdict(list)
    for item in bad:
        # A kind of fault has one opening and one remedy, and differs only in its figures and names.
        problem = re.sub(r"\d+", "", item.problem or "")
        kinds[*problem.split()[:3], problem.rpartition(". ")[2]].append(item)
    lines = []
    for items in kinds.values():
        if len(items) > LISTED_ALIKE:
            lines.append(f"  {items[0].name} and {len(items) - 1} more like it: {items[0].problem}")
        else:
            lines += [f"  {item.name}: {item.problem}" for item in items]
    return lines[:LISTED] + [f"  and {len(lines) - LISTED} more"] * (len(lines) > LISTED)


def _mention_placeholders(items: Sequence[Item]) -> None:
    for (name, key), count in Counter((item.speaker, item.speaker_key) for item in items if item.speaker).items():
        if key is None:
            say(f"The speaker {name!r} ({count} items) is read as unknown: it could be any of the others.")
        elif key in MAYBE_PLACEHOLDERS:
            say(f"{name!r} ({count} items) is read as one speaker's name. If it means unknown, empty those cells.")


def _checked_row(item: Item, settings: DataSettings, for_stress: bool) -> Item:
    if not item.label and not item.ratings and not (for_stress and item.stress is not None):
        return item.failing("its label is empty. Fill in the label column, or map yours with data.columns.label=NAME.")
    if settings.reads("audio") and not item.path:
        return item.failing("it names no recording. Fill in its path.")
    if not settings.reads("audio") and item.text is None and not (item.path and settings.transcriber):
        return item.failing("it has no text. Fill it in, or give a recording and a transcriber.")
    if item.text and len(item.text) > MAX_TEXT:
        return item.failing(TOO_MUCH_TEXT)
    return item


def _checked_stress(items: Sequence[Item], scenario: Scenario) -> list[Item]:
    """A label of unknown meaning (a level 2, say) must not pass for non-stress."""
    as_stress = structs.replace(scenario, target="stress")
    remedy = "Write yes or no, rename it with data.labels, or list the stressful labels in scenario.stress_proxy."
    return [
        item
        if as_stress.knows_stress(item)
        else item.failing(f"its label reads {item.label!r}, which is neither stress nor non-stress. {remedy}")
        for item in items
    ]


def _without_contradictions(entries: list[Entry], scenario: Scenario, for_stress: bool) -> list[Entry]:
    def label_of(item: Item) -> str:
        if item.ratings:
            return " / ".join("-" if rating is None else f"{rating:g}" for rating in item.ratings)
        return (STRESS if scenario.stress_of(item) else NON_STRESS) if for_stress else item.label

    by_label: dict[str, dict[str, Item]] = defaultdict(dict)
    for item, clip in entries:
        if clip:
            by_label[clip.fingerprint].setdefault(label_of(item), item)
    for index, (item, clip) in enumerate(entries):
        if clip and len(twins := by_label[clip.fingerprint]) > 1:
            label, other = next(pair for pair in twins.items() if pair[0] != label_of(item))
            remedy = "Keep one, or add a rater column." if item.path == other.path else "Keep one."
            problem = f"it is labelled {label_of(item)}, but the same recording is {label} in {other.name}. {remedy}"
            entries[index] = Entry(item.failing(problem), None)
    return entries
