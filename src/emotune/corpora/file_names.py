"""What the fields of a set of file names hold, as far as the names alone show it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from emotune.corpora.columns import PERSON
from emotune.corpora.item import PARTS
from emotune.corpora.labels import KNOWN, canonical

SEPARATORS = "-_. "
RUN = r"\d+|\D+"
NUMBERED_PERSON = re.compile(rf"{PERSON}[-_ ]?\w{{1,8}}", re.IGNORECASE)
NUMBERED_OTHER = re.compile(
    r"(sent(ence)?|utt(erance)?|take|text|word|item|clip|ses(s|sion)?|rec|part|day|seg(ment)?|trial|batch)[-_ ]?\d+",
    re.IGNORECASE,
)
SHOWN, SHOWN_CHARACTERS = 8, 24


@dataclass
class Field:
    name: str
    pattern: str
    """For `data.label_pattern` or `data.speaker_pattern`."""
    values: list[str]
    follows: str = ""
    """The field before it, if that never changes, as in `speaker_03`."""

    @cached_property
    def distinct(self) -> list[str]:
        return sorted({*self.values} - {""})

    @property
    def names_emotions(self) -> bool:
        known = [value for value in self.distinct if canonical(value) in KNOWN]
        return len(known) > 1 and 2 * len(known) > len(self.distinct)

    @property
    def names_people(self) -> bool:
        return all(NUMBERED_PERSON.fullmatch(self.follows + value) for value in self.distinct)

    @property
    def names_takes(self) -> bool:
        return all(NUMBERED_OTHER.fullmatch(self.follows + value) for value in self.distinct)

    @property
    def is_counter(self) -> bool:
        """1, 2, 3 may number anything."""
        if not self.distinct or not all(value.isdecimal() for value in self.distinct):
            return False
        numbers = {int(value) for value in self.distinct}
        return len(numbers) >= 0.8 * (max(numbers) - min(numbers) + 1)

    def __str__(self) -> str:
        more = ", ..." * (len(self.distinct) > SHOWN)
        shown = ", ".join(" ".join(value.split())[:SHOWN_CHARACTERS] for value in self.distinct[:SHOWN])
        return f"  {self.name}, {len(self.distinct)} value(s): {shown}{more}"


def fields_of(paths: Sequence[Path]) -> list[Field]:
    """The folders, then the parts of the stem, that all these paths have and that are not always the same."""
    fields = []
    for up in range(min(len(path.parts) for path in paths) - 1, 0, -1):
        pattern = "([^/]+)" + "/[^/]+" * up + "$"
        fields.append(Field(f"folder {up} up", pattern, [path.parts[-1 - up] for path in paths]))
    stems = [path.stem for path in paths]
    # A hyphen or a space that only some names have is part of a field, as in Anne-Marie.
    used = "".join(mark for mark in SEPARATORS if all(mark in stem for stem in stems)) or "_"
    gap, part = f"[{used}]" if used != "_" else used, f"[^{used}]*"
    columns, follows = list(zip(*(re.split(gap, stem) for stem in stems), strict=False)), ""
    for place, values in enumerate(columns):
        before = "^" + f"{part}{gap}" * place
        field = Field(f"field {place + 1}", f"{before}({part[:-1]}+)", list(values), follows)
        fields += _runs(field, before) or [field]
        follows = values[0] if len(field.distinct) == 1 else ""
    if len({len(re.split(gap, stem)) for stem in stems}) > 1:
        fields.append(Field("last field", f"({part[:-1]}+)$", [re.split(gap, stem)[-1] for stem in stems]))
    return [field for field in fields if len(field.distinct) > 1]


def _runs(field: Field, before: str) -> list[Field]:
    """The digits and the letters of a field such as `03a01Fa`, which as a whole hardly ever repeats."""
    runs = [re.findall(RUN, value) for value in field.values]
    shapes = {tuple(r"\d+" if run.isdecimal() else r"[^\W\d_]+" for run in own) for own in runs}
    if len(shapes) > 1 or len(shape := shapes.pop()) < 2 or 3 * len(field.distinct) < len(runs):
        return []
    if not all(value.isalnum() for value in field.distinct):
        return []
    return [
        Field(
            f"{field.name}, part {place + 1}",
            f"{before}{''.join(shape[:place])}({shape[place]})",
            [own[place] for own in runs],
            runs[0][place - 1] if place and len({own[place - 1] for own in runs}) == 1 else "",
        )
        for place in range(len(shape))
    ]


def speaker_fields(fields: Sequence[Field], labels: Sequence[str]) -> tuple[list[Field], bool]:
    """The fields that could be the speaker, and whether the first evidently is."""
    if people := [field for field in fields if field.names_people and not field.names_emotions]:
        return people, all(go_together(people[0].values, other.values) for other in people)
    candidates = [field for field in fields if _could_be_speaker(field, labels)]
    if not candidates:
        return [], False
    first = candidates[0]
    rivals = [field for field in candidates if not (field.is_counter or go_together(first.values, field.values))]
    if all(value.isdecimal() for value in first.distinct):
        # Sentences and takes are counted off, and dates are long; scattered codes stand for people.
        is_code = not first.is_counter and all(len(value) <= 5 for value in first.distinct)
        is_evident = is_code and all(len(field.distinct) > 3 * len(first.distinct) for field in rivals)
    else:
        is_evident = not rivals and all(len(value) > 1 for value in first.distinct)
    return candidates, is_evident and len(first.distinct) >= 3


def _could_be_speaker(field: Field, labels: Sequence[str]) -> bool:
    pairs = len({*zip(labels, field.values, strict=True)})
    is_label = pairs == len({*labels})
    is_serial = 2 * len(field.distinct) > len(labels) or (field.is_counter and pairs == len(labels))
    is_split = all(value.lower() in PARTS for value in field.distinct)
    return not (is_label or is_serial or is_split or field.names_takes or field.names_emotions)


def go_together(one: Sequence[object], other: Sequence[object]) -> bool:
    """Whether each value of one goes with a single value of the other, both ways."""
    return len({*zip(one, other, strict=True)}) == len({*one}) == len({*other})
