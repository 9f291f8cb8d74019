"""The test score broken down by the data's other columns, and the gaps that chance does not explain."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from emotune.corpora.item import Item
from emotune.evaluation.intervals import Answers, uar_interval
from emotune.tasks.scores import uar

MAX_COLUMNS, MAX_VALUES, MAX_NUMBERS, MIN_ITEMS = 20, 12, 6, 10
AGE_BANDS = {"under 13": 13, "13 to 17": 18, "18 to 29": 30, "30 to 44": 45, "45 to 59": 60, "60 and over": np.inf}
UNKNOWN = {"", "na", "n/a", "#n/a", "n.a.", "none", "null", "unknown", "missing", "?", "-", "."}
FALSE_DISCOVERIES, LEAST_GAP = 0.05, 0.05

Groups = dict[str, dict[str, np.ndarray]]
"""For each column and each of its values, which items have it."""


class Gap(NamedTuple):
    column: str
    value: str
    uar: float
    others_uar: float
    p: float


def groups_of(items: Sequence[Item], labels: np.ndarray) -> Groups:
    """The columns that divide the items into a few groups, each with several classes. Numbers go into bands."""
    cells: dict[str, list[str]] = defaultdict(lambda: [""] * len(items))
    for row, item in enumerate(items):
        for name, cell in (("sex", item.sex or ""), *item.columns):
            cells[name][row] = cell
    groups, partitions = {}, set()
    for name, own in cells.items():
        members = _bands(name, own) or _categories(own)
        members = {value: chosen for value, chosen in members.items() if chosen.sum() >= MIN_ITEMS}
        classes = [len(np.unique(labels[chosen])) for chosen in members.values()]
        partition = frozenset(chosen.tobytes() for chosen in members.values())
        restates_label = len(members) < 2 or np.median(classes) <= max(1, len(np.unique(labels)) / 2)
        if not restates_label and partition not in partitions:
            partitions.add(partition)
            groups[name] = members
    return dict(list(groups.items())[:MAX_COLUMNS])


def _categories(cells: Sequence[str]) -> dict[str, np.ndarray]:
    spellings = {cell.casefold(): cell for cell in reversed(cells) if cell}
    if len(spellings) > MAX_VALUES:
        return {}
    folded = np.array([cell.casefold() for cell in cells])
    return {spellings[key]: folded == key for key in sorted(spellings)}


def _bands(name: str, cells: Sequence[str]) -> dict[str, np.ndarray]:
    try:
        numbers = np.array([np.nan if cell.casefold() in UNKNOWN else float(cell.replace(",", ".")) for cell in cells])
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
    low, high, _ = uar_interval(own, part_of(answers, is_other) if is_other.any() else None)
    return {
        "uar": uar(own.labels, own.predicted),
        "uar_ci": [low, high],
        "accuracy": float(np.mean(own.labels == own.predicted)),
        "items": len(own.labels),
        "speakers": len(inside - {None}),
    }


def real_gaps(answers: Answers, groups: Groups) -> list[Gap]:
    """Groups that score below the rest of their column, with the false discovery rate held over all comparisons."""
    from scipy.stats import false_discovery_control

    gaps = []
    for column, members in groups.items():
        anywhere = np.any(list(members.values()), 0)
        own = [_gap(answers, column, value, chosen, anywhere & ~chosen) for value, chosen in members.items()]
        gaps += [min(own, key=lambda gap: gap.uar)] if len(own) == 2 else list(map(_one_sided, own))
    adjusted = false_discovery_control([gap.p for gap in gaps]) if gaps else []
    return [
        gap._replace(p=float(p))
        for gap, p in zip(gaps, adjusted, strict=True)
        if p < FALSE_DISCOVERIES and gap.others_uar - gap.uar >= LEAST_GAP
    ]


def _one_sided(gap: Gap) -> Gap:
    return gap._replace(p=gap.p / 2 if gap.uar < gap.others_uar else 1 - gap.p / 2)


def _gap(answers: Answers, column: str, value: str, inside: np.ndarray, outside: np.ndarray) -> Gap:
    """A t-test over speakers, paired where they occur on both sides, on the classes that both sides have."""
    from scipy import stats

    labels, correct = answers.labels, answers.labels == answers.predicted
    shared = np.isin(labels, np.intersect1d(labels[inside], labels[outside]))
    if not shared.any():
        return Gap(column, value, 0, 0, 1)
    sides, counts = (inside & shared, outside & shared), np.bincount(labels).clip(1)
    # Beyond the class's own recall, so that a group is not blamed for having the harder classes.
    excess, weights = correct - (np.bincount(labels, correct) / counts)[labels], 1 / counts[labels]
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
    inner, outer = (uar(labels[side], answers.predicted[side]) for side in sides)
    return Gap(column, value, inner, outer, p)
