"""Sentences on what twins do to a split. Each is empty when there is nothing to say."""

from collections.abc import Sequence

import numpy as np

from emotune.corpora.item import Item

LONG_CHAIN_SHARE = 0.1


def repeated_items(items: Sequence[Item], twins: np.ndarray, train: np.ndarray, test: np.ndarray) -> str:
    if not len(repeated := test[np.isin(twins[test], twins[train])]):
        return ""
    original = train[twins[train] == twins[repeated[0]]][0]
    return (
        f"The given split repeats items, which flatters the score: {len(repeated):,} of the {len(test):,} test items "
        f"are copies of training items, or overlap them {_example(items[repeated[0]], items[original])}."
    )


def joined_speakers(items: Sequence[Item], twins: np.ndarray) -> str:
    firsts: dict[int, Item] = {}
    for item, twin in zip(items, twins.tolist(), strict=True):
        if item.speaker and (first := firsts.setdefault(twin, item)).speaker_key != item.speaker_key:
            return (
                f"Copies or overlapping spans join some speakers, as they do {first.speaker} and {item.speaker} "
                f"{_example(first, item)}."
            )
    return ""


def long_chain(items: Sequence[Item], twins: np.ndarray) -> str:
    chain = np.flatnonzero(twins == np.bincount(twins).argmax())
    if len(chain) <= max(1, LONG_CHAIN_SHARE * len(items)):
        return ""
    example = _example(items[chain[0]], items[chain[1]])
    return f"A chain of copies or overlapping spans joins {len(chain):,} of the {len(items):,} items {example}."


def _example(first: Item, second: Item) -> str:
    return f"(such as {first.name} and {second.name})"
