"""Checking every item before any work is spent, and listing all faults together."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from emotune.audio.inspection import ClipInfo, inspect_recordings
from emotune.audio.reader import AudioError
from emotune.corpora.item import MAX_TEXT, TOO_MUCH_TEXT, Item
from emotune.corpora.labels import EMOTIONS, NON_STRESS, STRESS, stress_value
from emotune.dataset.settings import DataSettings
from emotune.errors import UserError
from emotune.tasks.scenario import Scenario
from emotune.terminal import say
from emotune.workspace import Workspace

LISTED = 100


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
    if for_stress and any(stress_value(item.label) is not None for item in items):
        items = [_checked_stress(item) for item in items]
    entries, seen = [], set()
    for item, clip in zip(items, inspect_recordings(items, settings.audio, workspace), strict=True):
        if isinstance(clip, AudioError):
            is_needed = settings.reads("audio") or item.text is None
            entries.append(Entry(item.failing(str(clip)) if is_needed else item, None))
            continue
        if clip and item.path:
            copy = clip.fingerprint, item.having(path=item.path.stem.lower(), row=None)
            if copy in seen:
                continue
            seen.add(copy)
        entries.append(Entry(item, clip))
    return _without_contradictions(entries, settings.scenario, for_stress)


def reject_bad(entries: Sequence[Entry], may_skip: bool) -> tuple[list[Entry], list[Item]]:
    """The good entries, and the bad items if they may be skipped."""
    bad = [item for item, _ in entries if item.problem]
    if bad and (not may_skip or len(bad) == len(entries)):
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
    return [entry for entry in entries if not entry.item.problem], bad


def _checked_row(item: Item, settings: DataSettings, for_stress: bool) -> Item:
    if not item.label and not (for_stress and item.stress is not None):
        return item.failing("its label is empty. Fill in the label column, or map yours with data.columns.label=NAME.")
    if settings.reads("audio") and not item.path:
        return item.failing("it names no recording. Fill in its path.")
    if not settings.reads("audio") and item.text is None and not (item.path and settings.transcriber):
        return item.failing("it has no text. Fill it in, or give a recording and a transcriber.")
    if item.text and len(item.text) > MAX_TEXT:
        return item.failing(TOO_MUCH_TEXT)
    return item


def _checked_stress(item: Item) -> Item:
    """Beside labels that mean yes and no, an unknown one (a level 2, say) must not pass for an emotion."""
    if item.stress is None and stress_value(item.label) is None and item.label not in EMOTIONS:
        return item.failing(f"its label reads {item.label!r}, which is neither stress nor non-stress. Write yes or no.")
    return item


def _without_contradictions(entries: list[Entry], scenario: Scenario, for_stress: bool) -> list[Entry]:
    def label_of(item: Item) -> str:
        return (STRESS if scenario.stress_of(item) else NON_STRESS) if for_stress else item.label

    by_label: dict[str, dict[str, Item]] = defaultdict(dict)
    for item, clip in entries:
        if clip:
            by_label[clip.fingerprint].setdefault(label_of(item), item)
    for index, (item, clip) in enumerate(entries):
        if clip and len(twins := by_label[clip.fingerprint]) > 1:
            label, other = next(pair for pair in twins.items() if pair[0] != label_of(item))
            problem = f"it is labelled {label_of(item)}, but the same recording is {label} in {other.name}. Keep one."
            entries[index] = Entry(item.failing(problem), None)
    return entries
