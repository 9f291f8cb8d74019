"""Joining a table with a row for each speaker."""

from collections.abc import Sequence
from pathlib import Path

from emotune.corpora.columns import find_columns, header_score, listed, other_columns
from emotune.corpora.item import Item, sex_value
from emotune.corpora.speakers import speaker_key
from emotune.corpora.tables import Table, read_table
from emotune.errors import UserError


def with_speaker_table(items: Sequence[Item], path: Path) -> list[Item]:
    """Where the data and the table have a column of one name, the data's cells stand."""
    speakers = {item.speaker_key for item in items if item.speaker_key}
    if not speakers:
        raise UserError(
            f"The data names no speakers to look up in {path}. Add a speaker column or data.speaker_pattern."
        )
    table = read_table(path, header_score(None, ["speaker"]))
    found = {"speaker": _speaker_column(table, speakers)} | find_columns(table, None, ["sex"])
    rows: dict[str, list[str]] = {}
    for place, row in zip(table.places, table.rows, strict=True):
        name, row[found["speaker"]] = row[found["speaker"]], ""
        if (key := speaker_key(name)) in speakers and rows.setdefault(key, row) != row:
            raise UserError(f"{place} describes the speaker {name} a second time, differently. Keep one row.")
    others, blank, joined = other_columns(table, found), [""] * len(table.names), []
    for item in items:
        row, columns = rows.get(item.speaker_key or "", blank), dict(item.columns)
        columns |= {name: row[column] for name, column in others.items() if not columns.get(name)}
        sex = sex_value(row[found["sex"]]) if "sex" in found else None
        joined.append(item.having(sex=item.sex or sex, columns=tuple(columns.items())))
    return joined


def _speaker_column(table: Table, speakers: set[str]) -> int:
    """The first of those that hold most of the speakers, unless one is named for them."""
    counts = [len(speakers & {*map(speaker_key, table.values(column))}) for column in range(len(table.names))]
    score = header_score(None, ["speaker"])
    ranks = [(bool(count) and score([name]), count) for name, count in zip(table.names, counts, strict=True)]
    best = ranks.index(max(ranks))
    if not ranks[best][0] and 2 * counts[best] < len(speakers):
        raise UserError(
            f"No column of {table.source} holds the data's speakers ({', '.join(sorted(speakers)[:4])}, ...). "
            f"{listed(table)} Add a column named speaker, with the names as the data has them."
        )
    return best
