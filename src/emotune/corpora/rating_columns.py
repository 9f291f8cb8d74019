"""Which columns hold ratings, and each item's."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean

from emotune.corpora.item import Item
from emotune.corpora.numbers import are_numbers, dimension, is_gap, names_a_rating, number
from emotune.corpora.tables import column_key
from emotune.errors import UserError, suggestion

# Fewer different whole numbers than the first are taken for classes. From the second on, only a balanced corpus's are.
FEW_STEPS, MANY_STEPS = 5, 9
# A run of nines stands for a gap when it lies this many times the scale's length beyond it.
MISSING_CODE, BEYOND_SCALE = re.compile(r"-9|-?99+"), 2
LARGEST = 1e15
SUMMARIES = ("total", "totals", "grand_total", "sum", "mean", "average")

Cells = dict[str, list[str]]


def cells_of(items: Sequence[Item]) -> Cells:
    """Every column of the items and of their votes. Raters' own columns count under what they have in common."""
    cells: Cells = {}
    for row in (row for item in items for row in (item, *item.votes)):
        for name, cell in _cells(row).items():
            cells.setdefault(name, []).append(cell)
    return cells


def evident_targets(items: Sequence[Item]) -> list[str]:
    """The label if it can only be a rating, or else the columns of numbers that are named as ratings are."""
    if (label := label_column(items)) and _are_ratings(_labels(items), label):
        return [label]
    cells = cells_of(items)
    dimensions = [name for name in cells if dimension(name)]
    return [
        name
        for name in cells
        if (names_a_rating(name) or (name in dimensions and (len(dimensions) > 1 or len(name) > 3)))
        and are_numbers(cells[name])
    ]


def label_column(items: Sequence[Item]) -> str | None:
    """Its name, if the labels come from a table and are numbers."""
    name = next((row.label_column for item in items for row in (*item.votes, item) if row.label), None)
    return name if name and are_numbers(_labels(items)) else None


def label_steps(items: Sequence[Item]) -> list[int]:
    """How often each value occurs, lowest first, if the labels are enough different numbers to be a scale."""
    counts = Counter(map(number, _labels(items))) if label_column(items) else Counter()
    steps = [counts[value] for value in sorted(value for value in counts if value is not None)]
    return steps if len(steps) >= FEW_STEPS else []


def look_like_ratings(steps: Sequence[int]) -> bool:
    """Numbered classes are few, or equally common. Ratings thin out from a peak."""
    if not steps or max(steps) <= 1.25 * min(steps) and min(steps) > 2:  # noqa: RUF021
        return False
    peak = steps.index(max(steps))
    is_bell = all(a <= b for side in (steps[: peak + 1], steps[peak:][::-1]) for a, b in pairwise(side))
    return len(steps) >= MANY_STEPS or (is_bell and 2 * max(steps[0], steps[-1]) <= steps[peak])


def chosen_targets(items: Sequence[Item], named: Sequence[str] | None) -> list[str]:
    cells = cells_of(items)
    numeric = [name for name, own in cells.items() if are_numbers(own)]
    listing = f"Its columns of numbers are: {', '.join(numeric[:40]) or 'none'}."
    if named is None:
        targets = evident_targets(items) or [*filter(None, [label_column(items)])] or numeric * (len(numeric) == 1)
        if not targets:
            example = shlex.quote(f"scenario.targets=[{','.join(numeric[:2]) or 'NAME'}]")
            raise UserError(f"scenario=ratings cannot tell which columns to predict. {listing} Name them: {example}.")
        return targets
    columns = [_column_for(name, cells, items) for name in named]
    for name, column in zip(named, columns, strict=True):
        if column is None:
            raise UserError(f"scenario.targets names {name}, which the data lacks.{suggestion(name, cells)} {listing}")
        if column not in numeric:
            raise UserError(f"scenario.targets names {name}, which does not hold numbers. {listing}")
    if not columns or len({*columns}) < len(columns):
        raise UserError(f"scenario.targets must name one or more columns, each once. {listing}")
    return list(named)


def with_ratings(items: Sequence[Item], targets: Sequence[str]) -> list[Item]:
    """An item's rating is its own cell or else its raters' mean. A target that the data lacks is all gaps."""
    cells = cells_of(items)
    columns = [_column_for(name, cells, items) for name in targets]
    codes = [_missing_codes(cells.get(column or "", [])) for column in columns]

    def read(row: Item) -> Item:
        own, ratings = _cells(row), []
        for name, column, missing in zip(targets, columns, codes, strict=True):
            ratings.append(value := number(cell := own.get(column or "", "")))
            if value in missing:
                row = row.failing(f"its {name} reads {cell}, far off the scale. If that marks a gap, empty the cell.")
            elif (value is None and not is_gap(cell)) or abs(value or 0) > LARGEST:
                row = row.failing(f"its {name} reads {cell!r}. Write a number, or leave the cell empty.")
        return row.having(ratings=tuple(ratings))

    def rated(item: Item) -> Item:
        own, votes = read(item), tuple(map(read, item.votes))
        given = ([v.ratings[place] for v in votes if v.ratings[place] is not None] for place in range(len(targets)))
        means = [fmean(values) if values else None for values in given]  # type: ignore[arg-type]
        if faulty := next((vote for vote in votes if vote.problem and not own.problem), None):
            own = own.having(row=faulty.row, problem=faulty.problem)
        is_label_rated = any(row.label_column in columns for row in (item, *item.votes) if row.label)
        others = [("label", item.label)] * bool(item.label and not is_label_rated) + list(item.columns)
        return own.having(
            label="",
            ratings=tuple(mean if value is None else value for value, mean in zip(own.ratings, means, strict=True)),
            votes=votes,
            columns=tuple(pair for pair in others if pair[0] not in columns),
        )

    return [*map(rated, items[:-1]), *(_unless_summary(rated(last)) for last in items[-1:])]


def _unless_summary(item: Item) -> Item:
    if not item.path and column_key(item.text or "").rstrip(":") in SUMMARIES:
        return item.failing("it seems to sum up the rows above it. Remove it or, if it is an item, move it up.")
    return item


def _cells(row: Item) -> dict[str, str]:
    is_own = row.label and row.label_column and not any(vote.label for vote in row.votes)  # and not their majority
    return dict(row.columns) | ({str(row.label_column): row.label} if is_own else {})


def _labels(items: Sequence[Item]) -> list[str]:
    return [label for item in items for label in [v.label for v in item.votes if v.label] or [item.label] if label]


def _are_ratings(labels: Sequence[str], name: str) -> bool:
    values = {value for value in map(number, {*labels}) if value is not None}
    return len(values) > 2 and (names_a_rating(name) or bool(dimension(name)) or any(value % 1 for value in values))


def _column_for(name: str, cells: Cells, items: Sequence[Item]) -> str | None:
    """`arousal` also finds a column `A`, and `label` the label's column under whatever name."""
    matches = [column for column in cells if column == name]
    matches += [column for column in cells if column_key(column) == column_key(name)]
    matches += [column for column in cells if dimension(name) and dimension(column) == dimension(name)]
    return matches[0] if matches else label_column(items) if column_key(name) == "label" else None


def _missing_codes(cells: Sequence[str]) -> set[float]:
    values = {value for value in map(number, {*cells}) if value is not None}
    codes = {value for value in values if MISSING_CODE.fullmatch(f"{value:g}")}
    if len(scale := values - codes) < 2:
        return set()
    low, high = min(scale), max(scale)
    return {code for code in codes if max(low - code, code - high) > BEYOND_SCALE * (high - low)}
