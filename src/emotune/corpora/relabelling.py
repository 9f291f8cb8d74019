"""Renaming, joining and dropping labels as `data.labels` says, and catching slips of the keyboard."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from emotune.corpora.item import Item
from emotune.corpora.labels import CANONICAL, KNOWN, Spelling
from emotune.errors import UserError

Renames = dict[str, str | None]
"""None drops the label."""

# A slip is this many times rarer than its label. Two words that are not emotions may well be one letter apart.
RARER_THAN_EMOTION, RARER_THAN_WORD, RARER_THAN_SHORT_WORD = 2, 8, 15
VOCABULARY_FROM = 50
"""Among so many labels, some are always one letter apart."""


def parse_renames(labels: Mapping[Any, Any] | str | None, spelling: Spelling) -> Renames:
    """The command line hands over `{A:anger,B:null}` as text, since Hydra's grammar knows only ASCII keys."""
    if isinstance(labels, str):
        cell = r"""\s*(?:'([^']*)'|"([^"]*)"|([^:,]+?))\s*"""
        entry, body = re.compile(f"{cell}:{cell}(?:,|$)"), labels.strip().removeprefix("{").removesuffix("}")
        if entry.sub("", body).strip():
            raise UserError(f"data.labels={labels} cannot be read. Write it as {{A:anger,B:null}}.")
        labels = {
            "".join(parts[:3]): None if parts[5] == "null" else "".join(parts[3:]) for parts in entry.findall(body)
        }
    renames: Renames = {}
    for old, new in (labels or {}).items():
        if isinstance(new, list | dict) or new == "":
            raise UserError(f"data.labels must give {old} one new name, or null to drop it: {{A:anger,B:null}}.")
        name = None if new is None else spelling(str(new))
        if renames.setdefault(spelling(str(old)), name) != name:
            raise UserError(f"data.labels names the label {spelling(str(old))} twice, in two spellings. Keep one.")
    return renames


def renamed(items: Sequence[Item], renames: Renames) -> list[Item]:
    rows = [row for item in items for row in (item, *item.votes)]
    found = Counter(label for row in rows for label in (row.label, *row.other_labels) if label)
    if absent := [label for label in renames if label not in found]:
        labels = ", ".join(f"{label} ({count})" for label, count in found.most_common(30))
        raise UserError(f"data.labels names {absent[0]}, which the data lacks. Its labels are: {labels}.")
    kept = []
    for item in items:
        names = dict.fromkeys(renames.get(label, label) for label in (item.label, *item.other_labels))
        votes = tuple(vote.having(label=renames.get(vote.label, vote.label) or "") for vote in item.votes)
        has_lost_votes = any(vote.label for vote in item.votes) and not any(vote.label for vote in votes)
        if (left := [name for name in names if name is not None]) and not has_lost_votes:
            kept.append(item.having(label=left[0], other_labels=tuple(left[1:]), votes=votes))
    if not kept:
        raise UserError("data.labels drops every label. Keep two or more.")
    return kept


def with_slips_marked(items: list[Item], meant: Collection[str | None]) -> list[Item]:
    """A rare label next to a common one is a fault, unless it is `meant`. Only the user knows which it is."""
    counts = Counter(row.label for item in items for row in (item, *item.votes) if row.label)
    common = [label for label, _ in counts.most_common(VOCABULARY_FROM)]
    if len(counts) > VOCABULARY_FROM and not KNOWN & {*common[:5]}:
        return items
    problems = {}
    for label in counts.keys() - KNOWN - {*meant}:
        if right := next((other for other in common if _is_slip(label, other, counts[other] / counts[label])), None):
            join, keep = (shlex.quote(f"data.labels={{{label}:{name}}}") for name in (right, label))
            problems[label] = (
                f"its label {label!r} looks like a slip for {right}. Correct it, or pass {join} ({keep} keeps it)."
            )

    def marked(item: Item) -> Item:
        slip = next((row for row in (item, *item.votes) if row.label in problems), None)
        return item.having(row=slip.row).failing(problems[slip.label]) if slip else item

    return list(map(marked, items))


def _is_slip(label: str, other: str, times_rarer: float) -> bool:
    if other in KNOWN:
        spellings = [other, *(name for name, own in CANONICAL.items() if own == other and len(name) > 4)]
        return times_rarer >= RARER_THAN_EMOTION and any(_is_near(label, name) for name in spellings)
    # Members of a series, such as level_1 or type_b, differ by one character on purpose.
    stems = {re.sub(r"\d+|(?<=[_-])(\w|[ivx]+)$|[-+]+$", "", name) for name in (label, other)}
    is_word = len(other) >= 3 and label[0] == other[0] and len(stems) == 2
    return (
        times_rarer >= (RARER_THAN_WORD if len(other) >= 5 else RARER_THAN_SHORT_WORD)
        and is_word
        and _is_near(label, other)
    )


def _is_near(label: str, other: str) -> bool:
    is_prefixed = abs(len(label) - len(other)) > 1 and (label.endswith(other) or other.endswith(label))  # un-, in-
    return label.strip("_.,;:!?'\"") == other or (not is_prefixed and _within(label, other, 1 + (len(other) >= 7)))


def _within(a: str, b: str, edits: int) -> bool:
    """Whether so many insertions, deletions, substitutions or swaps of neighbours turn `a` into `b`."""
    if a == b or not edits or abs(len(a) - len(b)) > edits:
        return a == b
    at = next((at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
    a, b = a[at:], b[at:]
    rests = [(a[1:], b), (a, b[1:]), (a[1:], b[1:]), (a[1::-1] + a[2:], b)]
    return any(_within(*rest, edits - 1) for rest in rests)
