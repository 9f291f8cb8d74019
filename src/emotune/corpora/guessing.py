"""Settling which fields of the names are the label and the speaker, or asking."""

import shlex
from collections.abc import Sequence

from emotune.corpora import known
from emotune.corpora.file_names import Field, speaker_fields
from emotune.corpora.item import PARTS, Item
from emotune.corpora.labels import KNOWN
from emotune.corpora.reading import Reading, some

MAX_CLASSES = 50


def are_labels(folders: Field, fields: Sequence[Field]) -> bool:
    """Whether a level of folders sorts by label, and not by speaker, session or split."""
    names = folders.distinct
    if len(names) < 2 or 2 * folders.values.count("") > len(folders.values) or PARTS.keys() >= {*names}:
        return False
    if not KNOWN.isdisjoint(names):
        return True
    is_code = len(names) > 2 and all(name.isdecimal() for name in names) and not folders.is_counter
    # Folders that each hold every emotion are not the labels. Folders that group the emotions are.
    is_crossed = any(
        len({*zip(field.values, folders.values, strict=True)}) > len(field.distinct)
        for field in fields
        if field.names_emotions
    )
    return not (is_code or is_crossed or folders.names_people or folders.names_takes)


def find_labels(reading: Reading, fields: Sequence[Field]) -> None:
    if len(emotions := [field for field in fields if field.names_emotions]) == 1:
        reading.take("label", emotions[0])
        return
    label = likeliest_label(fields)
    keys = {"label_pattern": label.pattern if label else "PATTERN"}
    if label and "speaker_pattern" not in reading.given:
        speakers, _ = speaker_fields([field for field in fields if field is not label], label.values)
        keys |= {"speaker_pattern": _likeliest_speaker(speakers).pattern} if speakers else {}
    raise reading.refusal(
        f"emotune cannot tell where the labels of {reading.path} are. The recordings' names hold:",
        *(f"{field}    {field.pattern}" for field in fields),
        "Make a table with a path and a label column, or give the right fields' patterns, as in:",
        **keys,
    )


def find_speakers(reading: Reading, items: Sequence[Item], fields: Sequence[Field], must_know: bool) -> None:
    if "speaker_pattern" in reading.given:
        return
    if option := known.by_recordings([item.path for item in items if item.path]):
        reading.found["speaker_pattern"] = known.recipes()[option].file_names
        reading.remarks.append(f"speakers from the names, which are {option}'s")
        return
    candidates, is_evident = speaker_fields(fields, [item.label or str(item.stress) for item in items])
    if is_evident:
        reading.take("speaker", candidates[0])
    elif not candidates:
        reading.remarks.append("the names show no speakers")
    elif must_know:
        raise reading.refusal(
            f"emotune cannot tell which field names the speaker in {reading.path}. The recordings' names hold:",
            *(f"{field}    {field.pattern}" for field in fields),
            "Give its pattern, or data.speaker_pattern=null if there is none, as in:",
            speaker_pattern=_likeliest_speaker(candidates).pattern,
        )
    else:
        likeliest = _likeliest_speaker(candidates)
        setting = shlex.quote(f"data.speaker_pattern={likeliest.pattern}")
        reading.remarks.append(f"no speakers, but if {some(likeliest.distinct)} are speakers, pass {setting}")


def likeliest_label(fields: Sequence[Field]) -> Field | None:
    def rank(field: Field) -> tuple[bool, ...]:
        is_words = all(value.isalpha() for value in field.distinct)
        return field.names_emotions, not field.names_people, is_words, len(field.distinct) > 2

    return max((field for field in fields if 1 < len(field.distinct) <= MAX_CLASSES), key=rank, default=None)


def _likeliest_speaker(fields: Sequence[Field]) -> Field:
    return max(fields, key=lambda field: len(field.distinct) > 2)
