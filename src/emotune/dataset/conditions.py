"""The items that `split.train_where` and `split.test_where` choose."""

from collections.abc import Sequence

import numpy as np

from emotune.corpora.item import Item, sex_value
from emotune.corpora.speakers import speaker_key
from emotune.errors import UserError, suggestion

Value = str | bool | int | float
Condition = dict[str, Value | list[Value]]
"""Columns, each with the value or the values that it may have."""

LISTED = 12


def meeting(condition: Condition | None, items: Sequence[Item], key: str) -> np.ndarray:
    """Which items meet every part. An added corpus is not asked for a column that it lacks."""
    chosen = np.ones(len(items), bool)
    if not condition:
        return chosen
    rows = [_columns(item) for item in items]
    for given_name, given in condition.items():
        name = given_name.casefold()
        cells = [row.get(name) for row in rows]
        if not (found := {cell: _comparable(name, cell) for cell in dict.fromkeys(cells) if cell}):
            known = sorted({column for row in rows for column in row})
            raise UserError(
                f"{key} names the column {given_name}, which the data lacks.{suggestion(name, known)} "
                f"Its columns are: {', '.join(known) or 'none but the labels'}."
            )
        wanted = {_comparable(name, str(value)): value for value in (given if isinstance(given, list) else [given])}
        for comparable, value in wanted.items():
            if comparable not in found.values():
                values = ", ".join(sorted(found)[:LISTED]) + ", ..." * (len(found) > LISTED)
                raise UserError(f"{key}: no item has {given_name} {value}. Its values are: {values}.")
        chosen &= [
            found[cell] in wanted if cell else item.split == "also" for item, cell in zip(items, cells, strict=True)
        ]
    return chosen


def in_words(condition: Condition) -> str:
    return " and ".join(
        f"{name} is {' or '.join(map(str, given if isinstance(given, list) else [given]))}"
        for name, given in condition.items()
    )


def _columns(item: Item) -> dict[str, str]:
    cells = (*item.columns, ("speaker", item.speaker), ("sex", item.sex))
    return {name.casefold(): cell for name, cell in cells if cell}


def _comparable(name: str, cell: str) -> str | None:
    if name in ("speaker", "sex"):
        return speaker_key(cell) if name == "speaker" else sex_value(cell)
    try:
        return str(float(cell))  # the command line reads 007 as 7, and a spreadsheet writes 7.0
    except ValueError:
        return cell.casefold()
