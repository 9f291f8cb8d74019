"""Dealing groups of items into folds. Studies store a hash of the result, so a seed must keep its deal."""

from collections.abc import Callable, Sequence

import numpy as np

DEALS = 100

Faults = Callable[[np.ndarray], tuple[int, int]]
"""From each item's fold to the numbers of classes that the training side and the test side then lack."""


def deal_groups(
    groups: np.ndarray, sexes: Sequence[str], count: int, share: float | None, seed: int, faults: Faults
) -> np.ndarray:
    """Each item's fold, balancing size and sex. With a `share`, fold 0 holds that share of the groups.

    Labels only veto a deal that leaves a side without a class.
    """
    _, first, group_of, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    sex_of = np.unique([sexes[index] for index in first], return_inverse=True)[1]
    bulk = np.log2(sizes / np.median(sizes)).clip(0).astype(int)
    random = np.random.default_rng(seed)
    deals = []
    for _ in range(DEALS):
        order = np.lexsort((random.random(len(sizes)), sex_of, -bulk))
        fold_of, loads = np.ones(len(sizes), int), np.zeros(count)
        if share:
            taken = int(np.clip(round(share * len(sizes)), 1, len(sizes) - 1))
            fold_of[order[((np.arange(taken) + random.random()) * len(sizes) / taken).astype(int)]] = 0
        else:
            for group in order:
                fold_of[group] = lightest = loads.argmin()
                loads[lightest] += sizes[group]
        deals.append((faults(fold_of[group_of]), fold_of))
        if not any(deals[-1][0]):
            break
    return min(deals, key=lambda deal: deal[0])[1][group_of]


def deal_stratified(groups: np.ndarray, labels: np.ndarray, count: int, share: float | None, seed: int) -> np.ndarray:
    """Each item's fold, with every class spread evenly. A group counts as one item, of its first member's class."""
    _, first, group_of = np.unique(groups, return_index=True, return_inverse=True)
    order = np.lexsort((np.random.default_rng(seed).random(len(first)), labels[first]))
    places, fold_of = np.arange(len(first)), np.empty(len(first), int)
    fold_of[order] = np.floor((places + 1) * share) == np.floor(places * share) if share else places % count
    return fold_of[group_of]


def spread_classes(fold_of: np.ndarray, groups: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray:
    """Moves groups until no class lies in one fold alone, where no model that is tested on it could learn it.

    Among many classes with two speakers each, hardly any whole deal is free of this.
    """
    fold_of, count, random = fold_of.copy(), fold_of.max() + 1, np.random.default_rng(seed)
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    members = [own for own in members if np.ptp(groups[own])]
    for _ in range(10 * DEALS):
        if (confined := next((own for own in members if not np.ptp(fold_of[own])), None)) is None:
            break
        moved = random.choice(confined)
        fold_of[groups == groups[moved]] = (fold_of[moved] + random.integers(1, count)) % count
    return fold_of
