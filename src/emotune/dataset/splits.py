"""Dividing items so that no speaker, and no copy of a clip, is on both sides."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec import Meta

from emotune.corpora.item import Item
from emotune.dataset.conditions import Condition, in_words, meeting
from emotune.dataset.dealing import deal_groups, deal_stratified, spread_classes
from emotune.dataset.overlap import joined_speakers, long_chain, repeated_items
from emotune.dataset.twins import connected
from emotune.errors import UserError
from emotune.settings import Seed, Settings

Folds = Annotated[int, Meta(ge=2)]
COUNTED = "Copies and overlapping spans count as one."
HOLDOUT_SHARE = 0.2
# A holdout is steady when its UAR has at most this standard error, among speakers whose own UARs deviate by this much.
STEADY_ERROR, SPEAKER_DEVIATION = 0.02, 0.1
# Where labels follow speakers, folds of speakers hold out less than this share, and folds of items take their place.
LEAST_COVER = 0.8


class SplitSettings(Settings, frozen=True):
    kind: Literal["auto", "holdout", "cv", "loso", "random"]
    folds: Folds
    test_size: Annotated[float, Meta(gt=0, lt=1)] | None
    validation_folds: Folds
    seed: Seed
    train_where: Condition | None = None
    test_where: Condition | None = None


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
        """Equal for items that must stay on one side."""
        return self.twins if self.settings.kind == "random" else connected(self.speakers, self.twins.tolist())

    @cached_property
    def trainable(self) -> np.ndarray:
        """The items that a refit after cross-validation may use."""
        return np.flatnonzero(meeting(self.settings.train_where, self.items, "split.train_where"))

    @cached_property
    def testable(self) -> np.ndarray:
        return np.flatnonzero(meeting(self.settings.test_where, self.items, "split.test_where") & ~self._marked("also"))

    @cached_property
    def kind(self) -> str:
        """The split that is made, as `metrics.json` names it."""
        kind = self.settings.kind
        if kind == "holdout" and any(item.split not in (None, "also") for item in self.items):
            return "official"
        if kind == "auto" and self._marked("test").any() and not self._marked("test", "also").all():
            return "official"
        if self._conditions_divide and kind != "random":
            return "holdout"
        if kind == "auto":
            return "holdout" if self.settings.test_size or self._holdout_is_steady() else "cv"
        return kind

    def test_folds(self) -> list[Fold]:
        if self.kind == "official":
            folds = [self._official_fold()]
        else:
            parts = [self.testable] if self._conditions_divide else self._test_parts()
            folds = [Fold(self._apart_from(part, self.trainable), part) for part in parts]
        for fold in folds:
            if absent := self._absent(fold.train):
                within = " within split.train_where" * bool(self.settings.train_where)
                raise UserError(
                    f"A training split has no item of the class {absent[0]}. Add more of it{within}, or leave it out."
                )
        return folds

    def validation_folds(self, outer: Fold, count: int, *, official: bool = True) -> list[Fold]:
        """Folds of `outer.train`, made as the test split was: by speaker unless that one shares speakers."""
        is_added = self._marked("also")[outer.train]
        added, own = outer.train[is_added], Fold(outer.train[~is_added], outer.held_out)
        folds = self._own_folds(own, count, official)
        return [Fold(np.union1d(train, self._apart_from(held_out, added)), held_out) for train, held_out in folds]

    def covering_folds(self, items: np.ndarray, count: int, *, by_speaker: bool) -> list[Fold]:
        """Folds that hold out every item once, except those without which training would lack a class."""

        def completed(fold_of: np.ndarray) -> list[Fold]:
            folds = []
            for train, held_out in _folds(items, fold_of, None):
                is_known = np.isin(self.labels[held_out], self.labels[train])
                folds += [Fold(np.union1d(train, held_out[~is_known]), held_out[is_known])] * bool(is_known.any())
            return folds

        if by_speaker and (speakers := len({self.groups[index] for index in items if self.speakers[index]})) >= 3:
            folds = completed(self._by_speaker(items, min(count, speakers), None))
            if sum(len(fold.held_out) for fold in folds) >= LEAST_COVER * len(items):
                return folds
        if folds := completed(self._stratified(items, min(count, max(2, len(np.unique(self.twins[items])))), None)):
            return folds
        raise UserError(f"There are too few items of each class to hold any out. {COUNTED} Add data.")

    def is_independent(self, folds: Iterable[Fold]) -> bool | None:
        """From the actual overlap. None when some speakers are unknown."""
        for fold in folds:
            if self._shares_speakers(fold) or np.isin(self.twins[fold.held_out], self.twins[fold.train]).any():
                return False
        return True if all(self.speakers) else None

    def cautions(self, folds: Sequence[Fold]) -> list[str]:
        """What a reader of scores on these folds must know."""
        notes, settings = [], self.settings
        if self.kind == "official":
            if repeats := repeated_items(self.items, self.twins, *folds[0]):
                notes.append(repeats)
        else:
            if joined := self._joined():
                notes.append(f"{joined} Each such group was kept on one side of the split.")
            if settings.kind == "auto" and self._marked("train", "validation", "test").any():
                notes.append("The split column does not give both training and test rows, so it was not used.")
        for side, condition in (("Trained", settings.train_where), ("Tested", settings.test_where)):
            if condition:
                notes.append(f"{side} only on items whose {in_words(condition)}.")
        return notes

    @cached_property
    def _parts(self) -> np.ndarray:
        return np.array([item.split or "" for item in self.items])

    def _marked(self, *parts: str) -> np.ndarray:
        return np.isin(self._parts, parts)

    @cached_property
    def _conditions_divide(self) -> bool:
        """Whether the conditions leave nothing to deal: all that is to be tested can be held out at once."""
        if not (self.settings.train_where or self.settings.test_where):
            return False
        for key, items in (("train_where", self.trainable), ("test_where", self.testable)):
            if not len(items):
                raise UserError(f"No item meets every part of split.{key}. Drop one of its parts.")
        tested = np.unique(self.groups[self.testable])
        return len(tested) == 1 or not np.isin(self.groups[self.trainable], tested).any()

    def _holdout_is_steady(self) -> bool:
        labels, sizes = np.bincount(self.labels[self.testable]), np.bincount(self.groups[self.testable])
        by_items = 0.25 * np.mean(1 / labels[labels > 0]) / np.count_nonzero(labels)
        by_speakers = SPEAKER_DEVIATION**2 * np.square(sizes / sizes.sum()).sum()
        return bool((by_items + by_speakers) / HOLDOUT_SHARE <= STEADY_ERROR**2)

    def _official_fold(self) -> Fold:
        is_test = self._marked("test")
        test, added = self.testable[is_test[self.testable]], self.trainable[self._marked("also")[self.trainable]]
        train = self.trainable[~self._marked("test", "also")[self.trainable]]
        for side, items, condition in (("training", train, "train_where"), ("test", test, "test_where")):
            if not len(items):
                meets = f" that meets split.{condition}" * bool(getattr(self.settings, condition))
                raise UserError(
                    f"The {side} split is empty: the split column gives it no row{meets}. "
                    "Mark some rows, remove the column, or use split=cv."
                )
        return Fold(np.union1d(train, self._apart_from(test, added)), test)

    def _test_parts(self) -> list[np.ndarray]:
        items, settings = self.testable, self.settings
        groups, share = len(np.unique(self.groups[items])), None if self.kind in ("cv", "loso") else settings.test_size
        count = groups if self.kind == "loso" else settings.folds
        if settings.kind == "auto":
            count, share = min(count, groups), (share or HOLDOUT_SHARE) if self.kind == "holdout" else None
        if self.kind == "loso" and not all(self.speakers[index] for index in items):
            raise UserError("split=loso needs a speaker for every item. Name them, or use split=auto.")
        by_speaker = self.kind != "random" and any(self.speakers[index] for index in items)
        self._require_groups(groups, 2 if share else max(count, 2), by_speaker)
        fold_of = self._by_speaker(items, count, share) if by_speaker else self._stratified(items, count, share)
        if not share:
            fold_of = spread_classes(fold_of, self.groups[items], self.labels[items], settings.seed)
        return [fold.held_out for fold in _folds(items, fold_of, share)]

    def _require_groups(self, count: int, needed: int, by_speaker: bool) -> None:
        """Refuses data whose groups are too few, or that has a class in one group alone."""
        joined = self._joined()
        if count < needed and (by_speaker or joined):
            kind = "speakers" if by_speaker else "groups of items"
            remedy = "Add speakers, or accept a flattering score with split=random"
            remedy = "Remove the copies, or cut spans that do not overlap" if joined else remedy
            remedy = f"Set split.folds={count}, or split=auto" if count > 1 else remedy
            cause = f"The split needs {needed} {kind} that share no clip, but the data has {count}."
            raise UserError(" ".join(filter(None, [cause, joined, f"{remedy}."])))
        for label, name in enumerate(self.classes):
            members = np.flatnonzero(self.labels == label)
            if np.ptp(self.groups[members]):
                continue
            if by_speaker and len({self.speakers[index] for index in members}) == 1:
                raise UserError(
                    f"Only one speaker ({self.items[members[0]].speaker}) has the class {name}, so it cannot be "
                    "tested on unseen speakers. Add speakers, or leave it out with scenario.classes=[...]."
                )
            if len(members) > 1:
                raise UserError(
                    f"Copies or overlapping spans join all the items of the class {name}, so it cannot be tested "
                    "honestly. Add other recordings of it, or cut spans that do not overlap."
                )

    def _own_folds(self, outer: Fold, count: int, official: bool) -> list[Fold]:
        items = outer.train
        is_marked = self._marked("validation")[items]
        if official and self.kind == "official" and is_marked.any() and not self._absent(items[~is_marked]):
            return [Fold(items[~is_marked], items[is_marked])]
        speakers = len({self.groups[index] for index in items if self.speakers[index]})
        if speakers >= 3 and self.kind != "random" and not (official and self._shares_speakers(outer)):
            folds = _folds(items, self._by_speaker(items, min(count, speakers), None), None)
            if not any(self._absent(fold.train) for fold in folds):
                return folds
        count = min(count, max(2, len(np.unique(self.twins[items]))))
        folds = _folds(items, self._stratified(items, count, None), None)
        if not (folds := [fold for fold in folds if not self._absent(fold.train)]):
            raise UserError(f"There are too few items of each class to spare any for validation. {COUNTED} Add data.")
        return folds

    def _by_speaker(self, items: np.ndarray, count: int, share: float | None) -> np.ndarray:
        def faults(fold_of: np.ndarray) -> tuple[int, int]:
            folds = _folds(items, fold_of, share)
            untrained = sum(len(self._absent(fold.train)) for fold in folds)
            return untrained, len(self._absent(folds[0].held_out)) if share else 0

        sexes = [self.items[index].sex or "" for index in items]
        return deal_groups(self.groups[items], sexes, count, share, self.settings.seed, faults)

    def _stratified(self, items: np.ndarray, count: int, share: float | None) -> np.ndarray:
        fold_of = deal_stratified(self.twins[items], self.labels[items], count, share, self.settings.seed)
        if len(np.unique(fold_of)) < (2 if share else count):
            raise UserError(f"A split is empty: the items are too few for it. {COUNTED} Add data, or resize the split.")
        return fold_of

    def _apart_from(self, held_out: np.ndarray, items: np.ndarray) -> np.ndarray:
        return items[~np.isin(self.groups[items], self.groups[held_out])]

    def _absent(self, items: np.ndarray) -> list[str]:
        return [self.classes[label] for label in np.setdiff1d(range(len(self.classes)), self.labels[items])]

    def _shares_speakers(self, fold: Fold) -> bool:
        trained, tested = ({self.speakers[index] for index in side} - {None} for side in fold)
        return not trained.isdisjoint(tested)

    def _joined(self) -> str:
        return (self.kind != "random" and joined_speakers(self.items, self.twins)) or long_chain(self.items, self.twins)


def _folds(items: np.ndarray, fold_of: np.ndarray, share: float | None) -> list[Fold]:
    return [Fold(items[fold_of != fold], items[fold_of == fold]) for fold in ([0] if share else np.unique(fold_of))]
