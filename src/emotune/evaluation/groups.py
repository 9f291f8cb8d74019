"""The test score broken down by the data's other columns, and the gaps that chance does not explain."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from emotune.corpora.item import Item
from emotune.corpora.numbers import is_gap
from emotune.corpora.rater_columns import rater_columns
from emotune.evaluation.headline import headline_of, headline_score
from emotune.evaluation.intervals import Answers
from emotune.tasks.concordance import RatingScores, explained_share, known_deviation, known_mean

MAX_COLUMNS, MAX_VALUES, MAX_NUMBERS, MIN_ITEMS = 20, 12, 6, 10
AGE_BANDS = {"under 13": 13, "13 to 17": 18, "18 to 29": 30, "30 to 44": 45, "45 to 59": 60, "60 and over": np.inf}
FALSE_DISCOVERIES, LEAST_GAP = 0.05, 0.05
# A column restates a rating when it explains this share of its variance. Little is then left to score within a group.
RESTATES_RATING = 0.3

Groups = dict[str, dict[str, np.ndarray]]
"""For each column and each of its values, which items have it."""


class Gap(NamedTuple):
    column: str
    value: str
    score: float
    others: float
    p: float

    def named(self, metric: str) -> dict[str, Any]:
        return dict(zip(("column", "value", metric, f"others_{metric}", "p"), self, strict=True))


def groups_of(items: Sequence[Item], labels: np.ndarray) -> Groups:
    """The columns that divide the items into a few groups, each with a spread of labels. Numbers go into bands."""
    cells: dict[str, list[str]] = defaultdict(lambda: [""] * len(items))
    for row, item in enumerate(items):
        for name, cell in (("sex", item.sex or ""), *item.columns):
            cells[name][row] = cell
    raters = {vote.rater for item in items for vote in item.votes if vote.rater}
    voted = [*rater_columns(cells).values(), *rater_columns(cells, [*raters]).values()] if raters else []
    for name in {name for own in voted for name in own.values()}:
        del cells[name]
    groups, partitions = {}, set()
    for name, own in cells.items():
        members = _bands(name, own) or _categories(own)
        members = {value: chosen for value, chosen in members.items() if chosen.sum() >= MIN_ITEMS}
        partition = frozenset(chosen.tobytes() for chosen in members.values())
        if len(members) > 1 and not _restates(labels, list(members.values())) and partition not in partitions:
            partitions.add(partition)
            groups[name] = members
    return dict(list(groups.items())[:MAX_COLUMNS])


def _restates(labels: np.ndarray, members: Sequence[np.ndarray]) -> bool:
    if labels.ndim == 1:
        classes = [len(np.unique(labels[chosen])) for chosen in members]
        return bool(np.median(classes) <= max(1, len(np.unique(labels)) / 2))
    is_grouped = np.any(members, 0)
    return bool(explained_share(labels[is_grouped], np.argmax(members, 0)[is_grouped]).max() > RESTATES_RATING)


def _categories(cells: Sequence[str]) -> dict[str, np.ndarray]:
    spellings = {cell.casefold(): cell for cell in reversed(cells) if cell}
    if len(spellings) > MAX_VALUES:
        return {}
    folded = np.array([cell.casefold() for cell in cells])
    return {spellings[key]: folded == key for key in sorted(spellings)}


def _bands(name: str, cells: Sequence[str]) -> dict[str, np.ndarray]:
    try:
        numbers = np.array([np.nan if is_gap(cell) else float(cell.replace(",", ".")) for cell in cells])
    except ValueError:
        return {}
    if len(np.unique(known := numbers[np.isfinite(numbers)])) <= MAX_NUMBERS:
        return {}
    if "age" in name.lower().replace("_", " ").split() and known.max() < 120:
        limits = pairwise([-np.inf, *AGE_BANDS.values()])
        bands = {band: (low <= numbers) & (numbers < high) for band, (low, high) in zip(AGE_BANDS, limits, strict=True)}
        if sum(chosen.sum() >= MIN_ITEMS for chosen in bands.values()) > 1:
            return bands
    limits = pairwise([-np.inf, *np.quantile(known, [1 / 3, 2 / 3]), np.inf])
    thirds = [chosen for low, high in limits if (chosen := (low < numbers) & (numbers <= high)).any()]
    return {f"{numbers[chosen].min():g} to {numbers[chosen].max():g}": chosen for chosen in thirds}


def part_of(answers: Answers, chosen: np.ndarray) -> Answers:
    speakers = [speaker for speaker, is_chosen in zip(answers.speakers, chosen, strict=True) if is_chosen]
    twins = None if answers.twins is None else answers.twins[chosen]
    return Answers(answers.labels[chosen], answers.predicted[chosen], speakers, twins)


def group_scores(answers: Answers, chosen: np.ndarray) -> dict[str, Any]:
    """The other speakers show how much speakers differ, which a group of one or two cannot."""
    own, inside = part_of(answers, chosen), {s for s, is_in in zip(answers.speakers, chosen, strict=True) if is_in}
    is_other = np.array([speaker not in inside for speaker in answers.speakers])
    headline = headline_of(answers)
    low, high, _ = headline.interval(own, part_of(answers, is_other) if is_other.any() else None)
    scores = {headline.name: headline_score(own), f"{headline.name}_ci": [low, high]}
    return scores | dict([beside_headline(own)]) | {"items": len(own.labels), "speakers": len(inside - {None})}


def beside_headline(answers: Answers) -> tuple[str, float]:
    labels, predicted, *_ = answers
    if labels.ndim == 1:
        return "accuracy", float(np.mean(labels == predicted))
    return "mae", float(known_mean(RatingScores.of(labels, predicted).mae))


def real_gaps(answers: Answers, groups: Groups) -> list[Gap]:
    """Groups that score below the rest of their column, with the false discovery rate held over all comparisons."""
    from scipy.stats import false_discovery_control

    gaps = []
    for column, members in groups.items():
        anywhere = np.any(list(members.values()), 0)
        own = [_gap(answers, column, value, chosen, anywhere & ~chosen) for value, chosen in members.items()]
        gaps += [min(own, key=lambda gap: gap.score)] if len(own) == 2 else list(map(_one_sided, own))
    adjusted = false_discovery_control([gap.p for gap in gaps]) if gaps else []
    return [
        gap._replace(p=float(p))
        for gap, p in zip(gaps, adjusted, strict=True)
        if p < FALSE_DISCOVERIES and gap.others - gap.score >= LEAST_GAP
    ]


def _one_sided(gap: Gap) -> Gap:
    return gap._replace(p=gap.p / 2 if gap.score < gap.others else 1 - gap.p / 2)


def _gap(answers: Answers, column: str, value: str, inside: np.ndarray, outside: np.ndarray) -> Gap:
    """A t-test over speakers, paired where they occur on both sides, on the classes that both sides have."""
    from scipy import stats

    labels = answers.labels
    shared = np.isin(labels, np.intersect1d(labels[inside], labels[outside])) if labels.ndim == 1 else inside | outside
    if not shared.any():
        return Gap(column, value, 0, 0, 1)
    sides, (excess, weights) = (inside & shared, outside & shared), _merits(answers)
    twins = np.arange(len(labels)) if answers.twins is None else answers.twins
    units = np.unique([s or f" {twin}" for s, twin in zip(answers.speakers, twins, strict=True)], return_inverse=True)[
        1
    ]
    masses, totals = (np.array([np.bincount(units, weights * side * x) for side in sides]) for x in (1, excess))
    means, is_present = totals / masses.clip(1e-12), masses > 0
    if (is_paired := is_present.all(0)).sum() >= max(2, is_present.sum(1).min() / 2):
        samples, test = means[:, is_paired], stats.ttest_rel
    else:
        samples, test = (
            [own[present & ~is_paired] for own, present in zip(means, is_present, strict=True)],
            stats.ttest_ind,
        )
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of speakers who all score alike
        is_testable = min(map(len, samples)) > 1 and np.ptp(np.concatenate(samples)) > 0
        p = float(np.nan_to_num(test(*samples).pvalue, nan=1)) if is_testable else 1
    inner, outer = (headline_score(part_of(answers, side)) for side in sides)
    # A group's CCC also falls when its ratings merely vary less. Its errors are then no larger.
    is_borne_out = labels.ndim == 1 or (inner < outer) == (excess[sides[0]].mean() < excess[sides[1]].mean())
    return Gap(column, value, inner, outer, p if is_borne_out else 1)


def _merits(answers: Answers) -> tuple[np.ndarray, np.ndarray]:
    """How well each item was answered, and its weight."""
    labels, predicted, *_ = answers
    if labels.ndim == 2:
        return -known_mean(np.abs(predicted - labels) / known_deviation(labels).clip(1e-12)), np.ones(len(labels))
    # Beyond the class's own recall, so that a group is not blamed for having the harder classes.
    correct, counts = labels == predicted, np.bincount(labels).clip(1)
    return correct - (np.bincount(labels, correct) / counts)[labels], 1 / counts[labels]
