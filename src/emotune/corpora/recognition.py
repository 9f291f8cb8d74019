"""Working out how to read a path, or showing what is there and the command that would read it."""

import os
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from emotune.corpora import known
from emotune.corpora.audformat import HEADER, database_table
from emotune.corpora.columns import find_columns, header_score
from emotune.corpora.discovery import MEDIA_SUFFIXES, find_files
from emotune.corpora.file_names import Field, fields_of
from emotune.corpora.folders import Folders
from emotune.corpora.guessing import are_labels, find_labels, find_speakers, likeliest_label
from emotune.corpora.item import PARTS, Item
from emotune.corpora.labels import canonical
from emotune.corpora.manifest import Manifest, table_items
from emotune.corpora.numbers import are_numbers, dimension
from emotune.corpora.patterns import below, with_pattern
from emotune.corpora.rater_columns import names_the_label, rater_columns
from emotune.corpora.rating_columns import cells_of, evident_targets
from emotune.corpora.reading import Reading, Recognised, Wanted, some
from emotune.corpora.tables import TABLE_SUFFIXES, Table, read_table
from emotune.corpora.votes import with_votes
from emotune.errors import UserError

RESULT_TABLES = ("predictions.csv", "skipped.csv", "suspects.csv", "trials.csv")
MAX_TABLES = 50


def recognise(path: Path, given: Mapping[str, Any], wanted: Wanted = "labels") -> Recognised:
    """`given` holds the `data.*` keys that the user passed, which are never overruled."""
    keys = {key: value for key, value in given.items() if key not in ("path", "columns")}
    keys |= {f"columns.{name}": value for name, value in (given.get("columns") or {}).items()}
    reading = Reading(path := path.expanduser(), keys, wanted)
    if not path.exists():
        raise UserError(f"{path} does not exist. Name a table, or a folder of recordings.")
    if path.name == HEADER:
        return _database(reading.of(path.parent))
    if path.is_dir():
        return _folder(reading)
    if path.suffix.lower() in MEDIA_SUFFIXES | {".zip", ".gz", ".tar", ".xls", ".parquet", ".json"}:
        raise UserError(f"{path} is not data to train on. Name a folder, or a table: CSV, TSV, xlsx or JSON Lines.")
    return _table(reading)


def _folder(reading: Reading) -> Recognised:
    root, given = reading.path, reading.given
    files = find_files(root, MEDIA_SUFFIXES | TABLE_SUFFIXES | {".yaml"})
    recordings = [file for file in files if file.suffix.lower() in MEDIA_SUFFIXES]
    tables = [file for file in files if file.suffix.lower() in TABLE_SUFFIXES and file.name not in RESULT_TABLES]
    # A corpus among others in sibling folders must not speak for them all.
    is_wrapped = len({file.relative_to(root).parts[0] for file in files}) == 1
    own = [file for file in files if is_wrapped or file.parent == root]
    if len(headers := [file for file in own if file.name == HEADER]) == 1:
        return _database(reading.of(headers[0].parent))
    if not reading.columns and (option := known.by_tables(own)):
        return reading.recognised(option, "a known corpus")
    option = known.by_recordings([file.absolute() for file in recordings])
    is_table_wanted = bool(reading.columns or given.get("raters")) or "root" in given
    if option and not is_table_wanted:
        tables = [table for table in tables if table.name.lower() not in known.recipes()[option].tables]
    # Text files among the recordings are transcripts or notes.
    tables = [table for table in tables if table.suffix.lower() != ".txt" or table.parent == root][:MAX_TABLES]
    is_folders_wanted = not is_table_wanted and given.keys() & {"label_level", "label_pattern"}
    named = {} if is_folders_wanted else {table: _fields_in(table, reading, recordings) for table in tables}
    listings = [table for table, fields in named.items() if ("path" if recordings else "text") in fields]
    manifests = [table for table in listings if named[table] & {"label", "stress", "speaker"}]
    if not manifests and (is_table_wanted or not recordings):
        manifests = listings or tables
    if reading.wanted == "ratings":
        manifests = manifests or listings
    if len(manifests) > 1 or (manifests and _covers_a_part(manifests[0], recordings)):
        raise _several_tables(reading, manifests)
    if manifests:
        return _table(reading.of(manifests[0]), len(recordings))
    if not recordings:
        raise UserError(f"{root} holds no recordings and no table. Name the folder that does.")
    is_steered = any(given.get(key) for key in ("label_level", "label_pattern", "speaker_pattern"))
    if option and not is_steered and known.recipe_explains(option, reading, recordings):
        return reading.recognised(option, "a known corpus")
    try:
        return _label_folders(reading, recordings)
    except UserError:
        if reading.remarks or not (len(listings) == 1 or (option and not is_steered)):
            raise
    if option and not is_steered:
        return Reading(root, given, remarks=["its folders are passed over"]).recognised(option, "a known corpus")
    # The names give no labels, so one of the table's columns must.
    wanted: Wanted = "labels" if reading.wanted == "nothing" else reading.wanted  # or it may list only a few
    return _table(Reading(listings[0], given, wanted), len(recordings))


def _fields_in(path: Path, reading: Reading, recordings: Sequence[Path]) -> set[str]:
    try:
        table = read_table(path, header_score(reading.columns))
        # A model's own answers, saved beside the recordings, are not their labels.
        if not reading.columns and _is_output(table.names):
            return set()
        return {
            *find_columns(table, reading.columns),
            *["label"] * any(map(names_the_label, rater_columns(table.names))),
        }
    except UserError:
        # Passing over a list of the recordings because it is malformed would lose its labels and its speakers.
        content = b"" if reading.columns or path.suffix.lower() == ".txt" else path.read_bytes()
        if any(os.fsencode(file.stem) in content for file in recordings[:3] if len(file.stem) > 3):
            raise
        return set()


def _is_output(names: Sequence[str]) -> bool:
    has_classes = "predicted" in names and any(name.startswith("p_") for name in names)
    return has_classes or any(name.replace("predicted_", "low_", 1) in {*names} - {name} for name in names)


def _covers_a_part(table: Path, recordings: Sequence[Path]) -> bool:
    return 0 < sum(file.is_relative_to(table.parent) for file in recordings) <= len(recordings) / 2


def _several_tables(reading: Reading, tables: Sequence[Path]) -> UserError:
    parts = {part: table for table in tables for word, part in PARTS.items() if word in table.stem.lower()}
    command = Reading(parts.get("train", tables[0]), reading.given).command()
    if {"train", "test"} <= parts.keys() and parts["train"] != parts["test"]:
        command += " " + shlex.join(["test_data=manifest", f"test_data.path={parts['test']}"])
    names = ", ".join(str(table.relative_to(reading.path)) for table in tables)
    return UserError(f"{reading.path} has no one table for all of it, but {names}. Name one, as in:\n  {command}")


def _label_folders(reading: Reading, recordings: Sequence[Path]) -> Recognised:
    root, given = reading.path, reading.given
    fields = fields_of([path.relative_to(root) for path in recordings])
    items = [Item(path=path) for path in recordings]
    if "label_pattern" not in given:
        with suppress(UserError):
            items = Folders(name="folders", label_level=given.get("label_level")).read(root)
        if (
            are_labels(folders := Field("folders", "", [item.label for item in items]), fields)
            or "label_level" in given
        ):
            reading.remarks.append(f"a folder for each label ({some(folders.distinct)})")
        else:
            find_labels(reading, fields)
    if pattern := (given | reading.found).get("label_pattern"):
        items = with_pattern(items, "label", pattern, root)
    find_speakers(reading, items, fields, must_know=True)
    return reading.recognised("folders", f"{len(recordings):,} recordings")


def _table(reading: Reading, recordings_beside: int = 0) -> Recognised:
    path, given = reading.path, reading.given
    table = read_table(path, header_score(reading.columns))
    found = find_columns(table, reading.columns)
    if not found.keys() & {"path", "text"}:
        longest = max(range(len(table.names)), key=lambda column: len(table.values(column)), default=0)
        is_text = any(" " in value for value in table.values(longest))
        raise reading.refusal(
            f"{path} has no column of recordings or texts that emotune can tell. Its columns:",
            *_columns(table),
            "Name the right one, as in:",
            **{f"columns.{'text' if is_text else 'path'}": table.names[longest] if table.names else "NAME"},
        )
    folder = Manifest(name="manifest", root=given.get("root")).folder(path.absolute())
    items = table_items(table, folder, reading.columns, is_root_given=bool(given.get("root")))
    paths = [below(item.path, folder) for item in items if item.path]
    fields = fields_of(paths) if len(paths) == len(items) else []
    reading.remarks.append(_mapping(table, found))
    if paths and (cell := next(row[found["path"]] for row in table.rows if row[found["path"]])) != str(paths[0]):
        reading.remarks += [f"{cell} is {paths[0]}"] * (folder / paths[0] != folder / cell)
    if (unlisted := recordings_beside - len({*paths})) > 0:
        reading.remarks.append(f"{unlisted:,} recordings of the folder are in no row")
    voted = _with_raters(reading, items)
    if not found.keys() & {"label", "stress"} and "label_pattern" not in given and not _has_votes(voted):
        is_rated = reading.wanted == "ratings" or _is_only_rated(voted)
        is_in_names = sum(field.names_emotions for field in fields) == 1
        if is_in_names and not is_rated and not any(own.names_emotions for own in _columns(table)):
            find_labels(reading, fields)
        elif reading.wanted == "labels" and not is_rated:
            raise _no_label_column(reading, table, found)
    if pattern := (given | reading.found).get("label_pattern"):
        items = with_pattern(items, "label", pattern, folder)
    if "speaker" not in found and fields and "columns.speaker" not in given:
        find_speakers(reading, items, fields, must_know=False)
    return reading.recognised("manifest", f"a table of {len(items):,} rows")


def _database(reading: Reading) -> Recognised:
    table = database_table(reading.path, reading.columns)
    found = find_columns(table, reading.columns)
    if not found.keys() & {"label", "stress"} and "label_pattern" not in reading.given and reading.wanted == "labels":
        voted = _with_raters(reading, table_items(table, reading.path, reading.columns))
        if not _has_votes(voted) and not _is_only_rated(voted):
            raise _no_label_column(reading, table, found)
    reading.remarks.append(_mapping(table, found))
    return reading.recognised("audformat", f"an audformat database of {len(table.rows):,} items")


def _with_raters(reading: Reading, items: list[Item]) -> list[Item]:
    raters = tuple(map(str, given)) if isinstance(given := reading.given.get("raters"), list) else given
    voted = with_votes(items, raters, reading.columns.get("label"), canonical)
    if names := sorted({vote.rater for item in voted for vote in item.votes if vote.rater}):
        reading.remarks.append(f"votes on {len(voted):,} items by the raters {some(names)}")
        unused = [judged for vote in voted[0].votes for judged, _ in vote.columns if names_the_label(judged)]
        if unused and reading.wanted == "labels" and len(voted) == len(items):
            setting = shlex.quote(f"data.columns.label={unused[0]}")
            reading.remarks.append(f"the label is not their majority, so pass {setting} to train on their votes")
    return voted


def _is_only_rated(items: Sequence[Item]) -> bool:
    """A mere `score` beside a column of a few words may well be the confidence in those."""
    targets = evident_targets(items)
    words = [Field(name, "", own) for name, own in cells_of(items).items() if not are_numbers(own)]
    is_clear = any(dimension(name) or "stress" in name.lower() for name in targets)
    return bool(targets) and not any(own.names_emotions for own in words) and (is_clear or not likeliest_label(words))


def _has_votes(items: Sequence[Item]) -> bool:
    return any(vote.label or vote.stress is not None for item in items for vote in item.votes)


def _no_label_column(reading: Reading, table: Table, found: Mapping[str, int]) -> UserError:
    columns = _columns(table)
    free = [column for place, column in enumerate(columns) if place not in found.values()]
    return reading.refusal(
        f"{table.source} has no column of labels that emotune can tell. Its columns:",
        *columns,
        "For ratings, pass scenario.targets=[NAME]. For classes, name the right one, as in:",
        **{"columns.label": best.name if (best := likeliest_label(free)) else "NAME"},
    )


def _columns(table: Table) -> list[Field]:
    return [Field(name, "", sorted(table.values(column))) for column, name in enumerate(table.names)]


def _mapping(table: Table, found: Mapping[str, int]) -> str:
    names = {name: table.names[column] for name, column in found.items()}
    return "columns " + ", ".join(name if own.lower() == name else f"{name}={own}" for name, own in names.items())
