"""Finding binary codes that nearly match without comparing every pair, and the groups that matches make."""

import numpy as np

ORDERS, NEIGHBOURS = 96, 6


def near_pairs(codes: np.ndarray, owners: np.ndarray, max_bits: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows of `codes` (rows, words of 64 bits) with different owners, and how many bits they differ in.

    Like codes often share their first bits, so each is compared with its neighbours in several sorted orders (Charikar
    2002). Time grows as n log n, even when all are alike.
    """
    count, random = len(codes), np.random.default_rng(0)
    columns, words = np.ascontiguousarray(codes.view(np.uint8).T), np.ascontiguousarray(codes.T)
    found = np.zeros(0, np.int64)
    for _ in range(ORDERS):
        key = np.zeros(count, np.int64)
        for column in columns[random.permutation(len(columns))[:8]]:
            key = key << 4 | column >> random.integers(5) & 15
        order = np.sort(key << 31 | np.arange(count)) & (2**31 - 1)
        ordered, pairs = words.take(order, 1), [found]
        for step in range(1, NEIGHBOURS + 1):
            near = np.flatnonzero(_distance(ordered[:, step:], ordered[:, :-step]) <= max_bits)
            low, high = np.sort([order[near], order[near + step]], 0)
            pairs.append((low * count + high)[owners[low] != owners[high]])
        found = np.union1d(found, np.concatenate(pairs[1:]))
    first, second = np.divmod(found, max(count, 1))
    return first, second, _distance(words[:, first], words[:, second])


def _distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.bitwise_count(first ^ second).sum(0, np.uint16)


def components(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Numbers the groups that these links make among `count` things, in the order of their first members."""
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(first)), (first, second)), (count, count))
    return csgraph.connected_components(graph, directed=False)[1]
