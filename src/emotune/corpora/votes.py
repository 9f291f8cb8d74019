"""Gathering raters' votes, from a row for each vote or a column for each rater, and finding their majority."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, TypeVar

from emotune.corpora.item import Item
from emotune.corpora.labels import Spelling, plain, stress_value
from emotune.corpora.numbers import are_numbers, is_gap
from emotune.corpora.rater_columns import RaterColumns, is_initial, names_the_label, names_the_rater, rater_columns
from emotune.corpora.tables import column_key
from emotune.errors import UserError, suggestion

T = TypeVar("T", bound=Hashable)
Raters = str | tuple[str, ...] | None
"""The column that names each row's rater, or the raters that columns are named for. None works it out."""

# A label column that is a top vote in this share of the rows was made from the votes. Any other says something else.
FOLLOWS_VOTES = 0.99


def with_votes(items: list[Item], raters: Raters, label: str | None, spelling: Spelling) -> list[Item]:
    """`label` is the user's name for the label's column, which may be what the raters' columns have in common."""
    names = [name for name, _ in items[0].columns] if items else []
    if isinstance(raters, str):
        if not (named := [name for name in names if column_key(name) == column_key(raters)]):
            raise UserError(f"data.raters names the column {raters}, which the data lacks.{suggestion(raters, names)}")
        return _from_rows(items, named[0])
    column = next(filter(names_the_rater, names), None) if raters is None else None
    if column and (gathered := _from_rows(items, column)) is not items:
        return gathered
    columns = rater_columns(names, raters)
    if raters is None and _may_be_a_questionnaire(columns.get("", {}), items):
        del columns[""]
    if columns:
        return _from_columns(items, columns, label, spelling)
    if raters:
        raise UserError(f"data.raters must name two or more raters who have a column among: {', '.join(names[:40])}.")
    return items


def _may_be_a_questionnaire(columns: dict[str, str], items: Sequence[Item]) -> bool:
    """`a1, a2, a3` may as well be answers as annotators. Only words with no stress beside them pass for votes."""
    if not columns or not all(map(is_initial, columns)):
        return False
    cells = [cell for item in items for name, cell in item.columns if name in columns.values()]
    return are_numbers(cells) or any(
        item.stress is not None or "stress" in map(column_key, dict(item.columns)) for item in items
    )


def with_majorities(items: Sequence[Item]) -> list[Item]:
    def settled(item: Item) -> Item:
        if labels := [vote.label for vote in item.votes if vote.label]:
            item = item.having(label=_majority(labels, item.label, item))
        if stress := [vote.stress for vote in item.votes if vote.stress is not None]:
            item = item.having(stress=_majority(stress, item.stress, item))
        return item

    return [settled(item) if item.votes else item for item in items]


def leaders(votes: Sequence[T]) -> list[T]:
    counts = Counter(votes)
    most = max(counts.values())
    return sorted((vote for vote, count in counts.items() if count == most), key=str)


def _majority(votes: Sequence[T], own: T, item: Item) -> T:
    """A tie goes to the data's own label, or else by a lot that depends on the item alone, and favours no class."""
    if own in (tied := leaders(votes)):
        return own
    name = item.path.stem if item.path else item.text
    return tied[zlib.crc32(repr((name, item.start)).encode()) // 256 % len(tied)]


def _from_columns(items: list[Item], columns: RaterColumns, label: str | None, spelling: Spelling) -> list[Item]:
    rows = [dict(item.columns) for item in items]
    cells = {judged: [row[name] for row in rows for name in own.values()] for judged, own in columns.items()}
    stress = next(
        (judged for judged in cells if column_key(judged) == "stress" and _are_yes_or_no(cells[judged])), None
    )
    options = (
        [judged for judged in columns if label and column_key(judged) == column_key(label)]
        or [*filter(names_the_label, columns)]
        or [judged for judged, own in cells.items() if judged != stress and not are_numbers(own)]
    )
    raters = list(dict.fromkeys(rater for own in columns.values() for rater in own))
    # What `rater1` and `rater2` judge is what a label of numbers sums up.
    unnamed = (are_numbers([item.label for item in items]) and items[0].label_column) or "rating"

    def votes_of(item: Item, row: dict[str, str], labelled: str | None) -> Iterator[Item]:
        for rater in raters:
            given = ((judged, row[own[rater]]) for judged, own in columns.items() if rater in own)
            if said := {judged: cell for judged, cell in given if not _abstains(cell, judged == labelled)}:
                yield Item(
                    "" if labelled is None else spelling(said.pop(labelled, "")),
                    stress=None if stress is None else stress_value(said.pop(stress, "")),
                    row=item.row,
                    columns=tuple((judged or unnamed, cell) for judged, cell in said.items()),
                    label_column=labelled or unnamed,
                    rater=rater,
                )

    def with_label(labelled: str | None) -> list[Item]:
        return [item.having(votes=tuple(votes_of(item, row, labelled))) for item, row in zip(items, rows, strict=True)]

    voted = with_label(options[0] if len(options) == 1 else None)
    follows = [
        item.label in leaders(labels)
        for item in voted
        if item.label and (labels := [vote.label for vote in item.votes if vote.label])
    ]
    return voted if sum(follows) >= FOLLOWS_VOTES * len(follows) else with_label(None)


def _abstains(cell: str, is_label: bool) -> bool:
    """`none` and `unknown` may be classes."""
    return is_gap(cell) and not (is_label and cell.casefold() in ("none", "unknown"))


def _are_yes_or_no(cells: Sequence[str]) -> bool:
    return all(is_gap(cell) or stress_value(cell) is not None for cell in cells)


def _from_rows(rows: list[Item], column: str) -> list[Item]:
    groups: dict[Any, dict[Any, Item]] = defaultdict(dict)
    repeats = Counter[Any]()
    for row in rows:
        row = row.having(rater=dict(row.columns)[column].casefold())
        key: Any = row.path, row.start, row.end
        if not row.path:  # a text may occur twice, and is then rated twice by each rater
            said = plain(row.text or ""), row.speaker_key
            key = said, repeats[said, row.rater]
            repeats[said, row.rater] += bool(row.rater)
        # A row that is listed twice is one vote. Rows that name no rater cannot be told to be that.
        groups[key].setdefault(row.having(row=None) if row.rater else len(groups[key]), row)
    if len(groups) == len(rows):  # each item has one rater, who is then a column like any other
        return rows
    gathered = [list(group.values()) for group in groups.values()]
    varying = {name for votes in gathered for name, cells in _filled(votes).items() if len(cells) > 1} | {column}
    # Where the raters differ in something else alone, the label and the stress came with the item.
    voted = [
        field
        for field in ("label", "stress")
        if len(varying) == 1 or any(len({getattr(v, field) for v in votes} - {"", None}) > 1 for votes in gathered)
    ]
    return [_merged(votes, column, varying, voted) for votes in gathered]


def _filled(rows: Sequence[Item]) -> dict[str, dict[str, None]]:
    """Each column's different cells."""
    cells: dict[str, dict[str, None]] = defaultdict(dict)
    for name, cell in (pair for row in rows for pair in row.columns):
        cells[name] |= {cell: None} if cell else {}
    return cells


def _merged(rows: Sequence[Item], column: str, varying: set[str], voted: Sequence[str]) -> Item:
    def given(field: str) -> Any:
        return next((value for row in rows if (value := getattr(row, field)) not in ("", None)), None)

    votes = tuple(
        Item(
            row.label if "label" in voted and not _abstains(row.label, True) else "",
            stress=row.stress if "stress" in voted else None,
            row=row.row,
            columns=tuple(pair for pair in row.columns if pair[0] != column),
            label_column=row.label_column,
            rater=row.rater,
        )
        for row in rows
    )
    item = next((row for row in rows if row.problem), rows[0]).having(
        **{field: given(field) for field in ("text", "speaker", "sex", "split")},
        label="" if "label" in voted else given("label") or "",
        stress=None if "stress" in voted else given("stress"),
        columns=tuple((name, next(iter(cells), "")) for name, cells in _filled(rows).items() if name not in varying),
        votes=votes,
        rater=None,
    )
    for field, name in (("speaker_key", "speaker"), ("split", "split")):
        if other := next((row for row in rows if getattr(row, field) not in (None, getattr(item, field))), None):
            return item.failing(f"its raters' rows disagree on its {name}, as in {other.row}. Make them agree.")
    return item
