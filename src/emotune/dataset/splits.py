"""Dividing items so that no speaker, and no identical clip, is on both sides."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec import Meta

from emotune.corpora.item import Item
from emotune.dataset.twins import connected
from emotune.errors import UserError
from emotune.settings import Seed, Settings

Folds = Annotated[int, Meta(ge=2)]
DEALS = 100


class SplitSettings(Settings, frozen=True):
    kind: Literal["holdout", "cv", "random"]
    folds: Folds
    test_size: Annotated[float, Meta(gt=0, lt=1)] | None
    validation_folds: Folds
    seed: Seed


class Fold(NamedTuple):
    """Item numbers, ascending."""

    train: np.ndarray
    held_out: np.ndarray


@dataclass(frozen=True)
class Splitter:
    settings: SplitSettings
    items: Sequence[Item]
    labels: np.ndarray
    classes: Sequence[str]
    twins: np.ndarray
    """Equal for items that hold the same sound or text."""

    @cached_property
    def speakers(self) -> list[str | None]:
        return [item.speaker_key for item in self.items]

    @cached_property
    def groups(self) -> np.ndarray:
        return connected(self.speakers, self.twins.tolist())

    @cached_property
    def is_added(self) -> np.ndarray:
        return np.array([item.split == "also" for item in self.items])

    @property
    def is_official(self) -> bool:
        return self.settings.kind == "holdout" and any(item.split not in (None, "also") for item in self.items)

    @property
    def kind(self) -> str:
        """The split that is made, as `metrics.json` names it."""
        return "official" if self.is_official else self.settings.kind

    def cautions(self, folds: Sequence[Fold]) -> list[str]:
        """What a reader of scores on these folds must know."""
        return []

    def test_folds(self) -> list[Fold]:
        settings, everything, added = self.settings, np.flatnonzero(~self.is_added), np.flatnonzero(self.is_added)
        if self.is_official:
            is_test = np.array([item.split == "test" for item in self.items])[everything]
            if is_test.all() or not is_test.any():
                raise UserError(
                    f"The {'training' if is_test.any() else 'test'} split is empty: the split column gives it no row. "
                    "Mark some rows, remove the column, or use split=cv."
                )
            folds = [Fold(everything[~is_test], everything[is_test])]
        else:
            share = None if settings.kind == "cv" else settings.test_size
            if settings.kind == "random" or not any(self.speakers[index] for index in everything):
                folds = self._stratified(everything, settings.folds, share)
            else:
                self._require_speakers(everything, 2 if share else settings.folds)
                folds = self._by_speaker(everything, settings.folds, share)
        folds = self._trained_also_on(added, folds)
        for fold in folds:
            if absent := self._absent(fold.train):
                raise UserError(
                    f"A training split has no item of the class {absent[0]}. Add more of it, or leave it out."
                )
        return folds

    def validation_folds(self, outer: Fold, count: int, *, official: bool = True) -> list[Fold]:
        """Folds of `outer.train`, made as the test split was: by speaker unless that one shares speakers."""
        is_added = self.is_added[outer.train]
        own = Fold(outer.train[~is_added], outer.held_out)
        return self._trained_also_on(outer.train[is_added], self._validation_folds(own, count, official))

    def _trained_also_on(self, added: np.ndarray, folds: list[Fold]) -> list[Fold]:
        kin = self.twins if self.settings.kind == "random" else self.groups
        return [Fold(np.union1d(train, added[~np.isin(kin[added], kin[held])]), held) for train, held in folds]

    def _validation_folds(self, outer: Fold, count: int, official: bool) -> list[Fold]:
        items = outer.train
        is_marked = np.array([self.items[index].split == "validation" for index in items])
        if official and self.is_official and is_marked.any() and not self._absent(items[~is_marked]):
            return [Fold(items[~is_marked], items[is_marked])]
        speakers = len({self.groups[index] for index in items if self.speakers[index]})
        mirrors_overlap = self.settings.kind == "random" or (official and self.is_independent([outer]) is False)
        if speakers >= 3 and not mirrors_overlap:
            folds = self._by_speaker(items, min(count, speakers), None)
            if not any(self._absent(fold.train) for fold in folds):
                return folds
        folds = [fold for fold in self._stratified(items, count, None) if not self._absent(fold.train)]
        if not folds:
            raise UserError("There are too few items of each class to spare any for validation. Add more data.")
        return folds

    def is_independent(self, folds: Iterable[Fold]) -> bool | None:
        """From the actual overlap. None when some speakers are unknown."""
        for train, test in folds:
            for keys in (self.speakers, self.twins.tolist() if any(self.speakers) else ()):
                if keys and {keys[index] for index in train} & {keys[index] for index in test} - {None}:
                    return False
        return True if all(self.speakers) else None

    def _absent(self, items: np.ndarray) -> list[str]:
        return [name for label, name in enumerate(self.classes) if label not in self.labels[items]]

    def _require_speakers(self, items: np.ndarray, needed: int) -> None:
        if (count := len(np.unique(self.groups[items]))) < needed:
            remedy = (
                f"Set split.folds={count}"
                if count > 1
                else "Add speakers, or accept a flattering score with split=random"
            )
            raise UserError(f"The split needs {needed} speakers who share no clip, but the data has {count}. {remedy}.")
        for label, name in enumerate(self.classes):
            members = np.flatnonzero(self.labels == label)
            if len(np.unique(self.groups[members])) == 1:
                raise UserError(
                    f"Only one speaker ({self.items[members[0]].speaker}) has the class {name}, so it cannot be "
                    "tested on unseen speakers. Add speakers, or leave it out with scenario.classes=[...]."
                )

    def _by_speaker(self, items: np.ndarray, count: int, share: float | None) -> list[Fold]:
        """Deals out speakers, balancing size and sex. Labels only veto a deal that leaves a side without a class."""
        _, first, group_of, sizes = np.unique(
            self.groups[items], return_index=True, return_inverse=True, return_counts=True
        )
        sexes = np.unique([self.items[index].sex or "" for index in items[first]], return_inverse=True)[1]
        bulk = np.log2(sizes / np.median(sizes)).clip(0).astype(int)
        random = np.random.default_rng(self.settings.seed)
        best: tuple[tuple[int, int], list[Fold]] | None = None
        for _ in range(DEALS):
            order = np.lexsort((random.random(len(sizes)), sexes, -bulk))
            fold_of, loads = np.ones(len(sizes), int), np.zeros(count)
            if share:
                taken = int(np.clip(round(share * len(sizes)), 1, len(sizes) - 1))
                fold_of[order[((np.arange(taken) + random.random()) * len(sizes) / taken).astype(int)]] = 0
            else:
                for group in order:
                    fold_of[group] = lightest = loads.argmin()
                    loads[lightest] += sizes[group]
            folds = _folds(items, fold_of[group_of], 1 if share else count)
            faults = (
                sum(len(self._absent(fold.train)) for fold in folds),
                len(self._absent(folds[0].held_out)) if share else 0,
            )
            if best is None or faults < best[0]:
                best = faults, folds
            if not any(faults):
                break
        assert best is not None
        return best[1]

    def _stratified(self, items: np.ndarray, count: int, share: float | None) -> list[Fold]:
        _, first, twin_of = np.unique(self.twins[items], return_index=True, return_inverse=True)
        order = np.lexsort((np.random.default_rng(self.settings.seed).random(len(first)), self.labels[items[first]]))
        places, fold_of = np.arange(len(first)), np.empty(len(first), int)
        fold_of[order] = np.floor((places + 1) * share) == np.floor(places * share) if share else places % count
        folds = _folds(items, fold_of[twin_of], 1 if share else count)
        if not all(len(fold.held_out) and len(fold.train) for fold in folds):
            raise UserError(
                f"A split is empty: {len(first)} distinct items are too few for it. Add data, or resize the split."
            )
        return folds


def _folds(items: np.ndarray, fold_of: np.ndarray, count: int) -> list[Fold]:
    return [Fold(items[fold_of != fold], items[fold_of == fold]) for fold in range(count)]
