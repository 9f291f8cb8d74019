"""Which of a table's columns holds each of a manifest's fields."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from emotune.corpora.discovery import MEDIA_SUFFIXES
from emotune.corpora.item import PARTS
from emotune.corpora.labels import stress_value
from emotune.corpora.numbers import number
from emotune.corpora.rater_columns import rater_columns
from emotune.corpora.speakers import speaker_key
from emotune.corpora.tables import HeaderScore, Table, column_key
from emotune.corpora.times import UNITS
from emotune.errors import UserError
from emotune.settings import Seconds

FIELDS = ("path", "text", "label", "speaker", "sex", "stress", "split", "start", "end")
Columns = Mapping[str, Any]
"""The table's own name for a field. None leaves the field unread."""

_TIME = (
    r"(?:seg|segment|clip|utt|utterance|audio|time|t|sample|frame|ms|sec)?(?:{})(?:time|timestamp|ts|at|pos)?"
    rf"(?:in)?(?:{'|'.join(UNITS)})?"
)
PERSON = r"(?:speaker|spk|spkr|actor|talker|subject|subj|participant|patient|person)"
# Matched against the name without its spacing and punctuation.
_OTHER_NAMES = {
    "path": r"(?:audio|wav|wave|sound|clip|recording)?(?:file|path|filename|filepath)s?|audio|wav|clip|recording|fname",
    "text": r"transcripts?|transcriptions?|utterance|sentence",
    "label": r"(?:gt|gold|true)?(?:emotion|emo|class|category|target|labels?)(?:label|name|class)?",
    "speaker": rf"{PERSON}s?(?:id|name|code|no|nr|num|number|label|idx|index)?|id{PERSON}|clientid",
    "sex": rf"{PERSON}?(?:sex|gender)",
    "stress": r"(?:is)?stress(?:ed|label)?",
    "split": r"(?:data)?(?:split|set|subset|partition)(?:name)?",
    "start": _TIME.format("start|begin|beg|onset") + "|tmin|xmin",
    "end": _TIME.format("end|stop|finish") + "|tmax|xmax",
    "offset": _TIME.format("offset"),
    "duration": _TIME.format("duration|dur"),
}


def header_score(columns: Columns | None, anchors: Sequence[str] = ("path", "text")) -> HeaderScore:
    """A line is a header by the fields that it names, and above all by naming one of `anchors`."""
    own = {column_key(str(name)): field for field, name in ({f: f for f in FIELDS} | dict(columns or {})).items()}

    def score(cells: Sequence[str]) -> int:
        exact = {own.get(column_key(cell)) for cell in cells} - {None}
        named = exact | {field for field in _OTHER_NAMES for cell in cells if _is_named(cell, field)}
        if named.isdisjoint(anchors):
            return len(named) * (len(cells) > 1)
        return len(_OTHER_NAMES) + len(named) + len(exact)

    return score


def find_columns(table: Table, columns: Columns | None, fields: Sequence[str] = FIELDS) -> dict[str, int]:
    """The column of each field that the table has. `duration` may stand in for `end`."""
    if unknown := [key for key in columns or () if key not in FIELDS]:
        raise UserError(f"columns.{unknown[0]} maps nothing. The columns are {', '.join(FIELDS)}.")
    names = {field: name for field in fields if (name := (columns or {}).get(field, field)) is not None}
    keys, found = [column_key(name) for name in table.names], {}
    label = column_key(str(names.get("label", "label")))
    if label not in ("label", *keys) and label in map(column_key, rater_columns(table.names)):
        del names["label"]  # each rater has a column for it
    for field, name in names.items():
        key = column_key(str(name))
        if keys.count(key) > 1:
            raise UserError(f"{table.source} has two columns named {key}. Remove or rename one.")
        if key in keys:
            found[field] = keys.index(key)
        elif key != field:  # a speaker column that is silently missed would put a speaker on both sides of the split
            raise UserError(f"{table.source} has no column {name}. Check data.columns.{field}. {listed(table)}")
    if "stress" in found and keys[found["stress"]] == "stress" and _are_levels(table, found["stress"]):
        del found["stress"], names["stress"]
    for field in names:
        if field not in found and (column := _by_other_name(table, field, found)) is not None:
            found[field] = column
    if "path" in found and {"start", "end"} <= names.keys():
        _add_spans(table, found)
    if nested := [table.names[column] for column in found.values() if table.names[column] in table.nested]:
        raise UserError(f"{table.source} has a row with several values for {nested[0]}. Give one.")
    return found


def other_columns(table: Table, found: Mapping[str, int]) -> dict[str, int]:
    """Those that are kept under their own names. `gender` is one, though it also gives the sex."""
    read = {column for field, column in found.items() if field != "sex" or column_key(table.names[column]) == "sex"}
    others: dict[str, int] = {}
    for column, name in enumerate(table.names):
        if name and column not in read:
            others[f"{name} ({column + 1})" if name in others else name] = column
    return others


def time_unit(table: Table, column: int) -> Seconds:
    """What the column's name says that its numbers count."""
    name = table.names[column]
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    joined = re.search(r"(?:start|begin|onset|end|stop|offset|duration)(?:time)?(?:in)?(\w+)$", _bare(name))
    unit = next((UNITS[word] for word in [*reversed(words), joined and joined[1]] if word in UNITS), 1.0)
    if unit is None:
        raise UserError(
            f"{table.source} counts {name} in samples or frames, at a rate that it does not give. Convert the times to "
            "seconds, or use whole files with data.columns.start=null data.columns.end=null."
        )
    return unit


def listed(table: Table) -> str:
    return f"Its columns are: {', '.join(table.names[:40])}{', ...' * (len(table.names) > 40)}."


def _bare(name: str) -> str:
    return re.sub(r"[-_.()\[\]#:]", "", column_key(name))


def _is_named(name: str, field: str) -> bool:
    return bool(re.fullmatch(_OTHER_NAMES[field], _bare(name)))


def _by_other_name(table: Table, field: str, found: Mapping[str, int]) -> int | None:
    free = [column for column, name in enumerate(table.names) if column not in found.values()]
    named = [column for column in free if _is_named(table.names[column], field) and table.values(column)]
    if field == "path":
        files = [column for column in free if _are_recordings(table.values(column))]
        has_text = any(_is_named(name, "text") or column_key(name) == "text" for name in table.names)
        named = [column for column in named if column in files] or files or ([] if has_text else named)
    named = [column for column in named if _suits(field, table.values(column), found)]
    if field == "speaker" and len(named) > 1:  # a name and a number for each speaker say the same
        pairs = {tuple(speaker_key(row[column]) for column in named) for row in table.rows}
        named = named[:1] if all(len({*own}) == len(pairs) for own in zip(*pairs, strict=True)) else named
    if len(named) > 1 and not (field == "label" and "stress" in found) and field in FIELDS:
        options = " or ".join(shlex.quote(f"data.columns.{field}={table.names[column]}") for column in named)
        raise UserError(f"{table.source} has several columns that could be the {field}. Choose with {options}.")
    return named[0] if len(named) == 1 else None


def _are_levels(table: Table, column: int) -> bool:
    """Ratings, and not yes or no with a few slips."""
    cells = [row[column] for row in table.rows if row[column]]
    levels = [cell for cell in cells if stress_value(cell) is None and number(cell) is not None]
    return len({*cells}) > 2 and len(levels) > max(1, len(cells) / 10)


def _are_recordings(values: set[str]) -> bool:
    return 2 * sum(os.path.splitext(value)[1].lower() in MEDIA_SUFFIXES for value in values) > len(values)  # noqa: PTH122


def _suits(field: str, values: set[str], found: Mapping[str, int]) -> bool:
    """A column that goes by another name must also hold the right kind of thing."""
    if field == "text":  # `sentence` may as well hold a sentence's number
        return "path" not in found or any(" " in value or not value.isascii() for value in values)
    if field == "stress":
        return all(stress_value(value) is not None for value in values)
    if field == "split":
        return 2 * sum(value.lower() in PARTS for value in values) > len(values)
    return field not in ("start", "end") or "path" in found


def _add_spans(table: Table, found: dict[str, int]) -> None:
    """An offset is the end beside an onset, and the start beside a duration."""
    offset, duration = (_by_other_name(table, name, found) for name in ("offset", "duration"))
    if offset is not None and "start" in found:
        found.setdefault("end", offset)
    elif offset is not None:
        if duration is None and "end" not in found:
            raise UserError(
                f"{table.source} has a column {table.names[offset]}, which could be the start or the end. Name it in "
                "data.columns.start or data.columns.end, or use whole files with data.columns.start=null."
            )
        found["start"] = offset
    if duration is not None and "start" in found and "end" not in found:
        found["duration"] = duration
