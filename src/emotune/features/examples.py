"""The features of many windows, packed without padding."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch

from emotune.cache import fingerprint
from emotune.features.feature_set import Layout


@dataclass(frozen=True)
class Examples:
    """An item has a row for each window of each of its versions, or no row when it lacks this kind of input."""

    layout: Layout
    values: np.ndarray
    """(steps of all rows, width)"""
    lengths: np.ndarray
    item: np.ndarray
    """Each row's item, in ascending order."""
    version: np.ndarray
    """0 for the item itself. Higher ones are augmented copies, which may be trained on but are never scored."""

    @classmethod
    def pack(cls, layout: Layout, rows: Sequence[np.ndarray], item: Sequence[int], version: Sequence[int] = ()) -> Self:
        return cls(
            layout,
            np.concatenate(rows) if rows else np.zeros((0, layout.width), np.float32),
            np.array([len(row) for row in rows], np.int64),
            np.array(item, np.int64),
            np.array(version or [0] * len(rows), np.int64),
        )

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.values, self.lengths, self.item, self.version)

    def rows_of(self, items: np.ndarray, *, training: bool = False) -> np.ndarray:
        return np.flatnonzero(np.isin(self.item, items) & (training | (self.version == 0)))

    def one_version_each(self, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Of these rows, all the windows of one version of each item, each version as likely as the next."""
        if not (versions := self.version[rows]).any():
            return rows
        count = versions.max() + 1
        pairs, pair_of_row = np.unique(self.item[rows] * count + versions, return_inverse=True)
        _, firsts, sizes = np.unique(pairs // count, return_index=True, return_counts=True)
        return rows[np.isin(pair_of_row, firsts + random.integers(sizes))]

    def steps_of(self, rows: np.ndarray) -> np.ndarray:
        """Where the steps of these rows lie in `values`."""
        lengths = self.lengths[rows]
        return np.repeat(self.starts[rows] - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())

    def padded(self, rows: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """Features (*rows.shape, longest, width), zero past each length, and the lengths. Row -1 is an empty one."""
        lengths = np.where(rows < 0, 0, self.lengths[rows])
        if self.layout.kind == "vector":
            batch = self.values[rows[..., None]]
        else:
            steps = np.arange(max(lengths.max(), 1))
            batch = self.values.take(self.starts[rows][..., None] + steps, 0, mode="clip")
            batch[steps >= lengths[..., None]] = 0
        features = torch.from_numpy(batch)
        return features.float() if features.is_floating_point() else features, torch.from_numpy(lengths)

    def by_item(self, rows: np.ndarray, scores: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The mean of the rows' scores for each of `items` (ascending). An item with no rows scores zero."""
        place = np.searchsorted(items, self.item[rows])
        sums = np.zeros((len(items), scores.shape[1]))
        np.add.at(sums, place, scores)
        return sums / np.bincount(place, minlength=len(items)).clip(1)[:, None]

    def centred_by_speaker(self, speakers: np.ndarray) -> Self:
        """Less each speaker's own mean. `speakers` has an entry for each item."""
        values = self.values.astype(np.float32)
        for speaker in np.unique(speakers):
            items = np.flatnonzero(speakers == speaker)
            if len(clean := self.rows_of(items)):
                values[self.steps_of(self.rows_of(items, training=True))] -= values[self.steps_of(clean)].mean(0)
        return replace(self, values=values)
