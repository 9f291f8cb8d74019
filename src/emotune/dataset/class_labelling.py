"""Which rows take part in a run on classes, and under which class."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from emotune.corpora.item import Item
from emotune.corpora.labels import NON_STRESS, STRESS
from emotune.corpora.rating_columns import evident_targets, label_column, label_steps
from emotune.corpora.tables import column_key
from emotune.dataset.checking import Entry
from emotune.dataset.dataset import UNLABELLED
from emotune.dataset.settings import DataSettings
from emotune.errors import UserError
from emotune.tasks.classification import Classification
from emotune.tasks.task import Task

NAMED = 8


@dataclass
class ClassLabelling:
    settings: DataSettings
    corpus: list[Item]
    """The main one."""
    notes: list[str]
    is_stress_test: bool = False
    """The test corpus has only stress labels."""

    @property
    def for_stress(self) -> bool:
        """Whether the items that were last returned are labelled by their stress."""
        return self.settings.scenario.target == "stress" or self.is_stress_test

    def training(self, others: Sequence[list[Item]]) -> list[Item]:
        """Validation and test come from the main corpus, so a class that it lacks could be neither tuned nor scored."""
        main, class_of = self.corpus, self.settings.scenario.class_of
        self._mind_ratings()
        for corpus, items in zip(self.settings.corpora[1:], others, strict=True):
            if is_stress_only(items) and not is_stress_only(main) and not self.for_stress:
                raise UserError(f"also={corpus.name} has only stress labels. Use scenario=stress, or test_data.")
        added = [item for items in others for item in items]
        if foreign := {class_of(item) or "" for item in added} - {class_of(item) for item in main if added} - {""}:
            self.notes.append(f"Classes that only an added corpus has were left out: {', '.join(sorted(foreign))}.")
        return self._taking_part(main + [item.having(split="also") for item in added if class_of(item) not in foreign])

    def testing(self, items: list[Item]) -> list[Item]:
        self.is_stress_test = is_stress_only(items) and not is_stress_only(self.corpus) and not self.for_stress
        return items if self.is_stress_test else self._taking_part(items, " of test_data")

    def labelled(self, entries: Sequence[Entry]) -> tuple[list[Entry], np.ndarray, Task]:
        scenario, is_stress_test = self.settings.scenario, self.is_stress_test
        names = [None if is_stress_test and item.split == "test" else scenario.class_of(item) for item, _ in entries]
        classes = sorted({name for name in names if name})
        scenario.require_classes(classes, self.corpus)
        if self.settings.test_corpus and not is_stress_test:
            classes = _shared_classes(entries, names, self.notes)
        task = Classification(tuple(classes), scenario.stress_rule(classes))
        if is_stress_test and not task.stress:
            raise UserError(
                f"test_data has only stress labels, but scenario={scenario.name} gives no stress score. Try another."
            )
        if unplaced := scenario.unplaced_note(classes):
            self.notes.append(unplaced)
        numbers = {None: UNLABELLED} | {name: label for label, name in enumerate(classes)}
        kept = [entry for entry, name in zip(entries, names, strict=True) if name in numbers]
        labels = np.array([numbers[name] for name in names if name in numbers])
        if self.settings.reads("text") and _words_say_nothing([item for item, _ in kept], labels):
            self.notes.append(
                "The transcripts carry no signal: the same few sentences occur in every class, "
                "so text alone can only score at chance."
            )
        return kept, labels, task

    def _mind_ratings(self) -> None:
        target, items = self.settings.scenario.target, self.corpus
        is_unread = self.for_stress and all(item.stress is None for item in items)
        if is_unread and "stress" in map(column_key, evident_targets(items)):
            raise UserError(
                "The stress column holds ratings, and scenario=stress needs yes or no. Use scenario=ratings, or "
                "rewrite the column."
            )
        if target == "emotion" and (steps := label_steps(items)):
            self.notes.append(
                f"The {len(steps)} numbers in the column {label_column(items)} were taken as classes, in no order. "
                "If they are ratings, use scenario=ratings."
            )

    def _taking_part(self, items: Sequence[Item], whose: str = "") -> list[Item]:
        scenario, kept, left_out = self.settings.scenario, [], Counter[str]()
        for item in items:
            if not item.label or scenario.class_of(item):
                kept.append(item)
            else:
                left_out["several labels" if item.other_labels else item.label] += 1
        if left_out:
            which = ", ".join(f"{label} ({count})" for label, count in left_out.most_common(NAMED))
            which += f" and {len(left_out) - NAMED} more labels" * (len(left_out) > NAMED)
            self.notes.append(
                f"scenario={scenario.name} leaves out {left_out.total()} of {len(items)} rows{whose}: {which}."
            )
        return kept


def is_stress_only(items: Sequence[Item]) -> bool:
    return all(
        item.label in (STRESS, NON_STRESS) or (not item.label and item.stress is not None)
        for item in items
        if not item.problem
    )


def _shared_classes(entries: Sequence[Entry], names: Sequence[str | None], notes: list[str]) -> list[str]:
    trained, tested = (
        {name for (item, _), name in zip(entries, names, strict=True) if name and (item.split == "test") == is_test}
        for is_test in (False, True)
    )
    if len(trained & tested) < 2:
        raise UserError(
            f"The corpora share fewer than two classes: {sorted(trained)} against {sorted(tested)}. Rename the labels."
        )
    if trained != tested:
        notes.append(f"Classes that only one corpus has were left out: {', '.join(sorted(trained ^ tested))}.")
    return sorted(trained & tested)


def _words_say_nothing(items: Sequence[Item], labels: np.ndarray) -> bool:
    """True when texts repeat, and even a table of the best class for each text would do little better than chance."""
    shares: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(labels.max() + 1))
    counts = np.bincount(labels[labels >= 0])
    for item, label in zip(items, labels, strict=True):
        if item.text and label >= 0:
            shares[item.text][label] += 1 / counts[label]
            if len(shares) > len(items) / 4:
                return False
    return sum(share.max() for share in shares.values()) / len(counts) < 1 / len(counts) + 0.15
