"""A scenario: which items take part, under which classes, and how stress is read from them (Table I)."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from emotune.corpora.item import Item
from emotune.corpora.labels import NON_STRESS, STRESS, as_written, canonical, stress_value
from emotune.errors import UserError
from emotune.settings import Settings
from emotune.tasks.stress import StressRule


class Scenario(Settings, frozen=True):
    name: str
    target: Literal["emotion", "stress", "word"]
    classes: tuple[str, ...] | None
    """Keep only these labels. None keeps all."""
    positive: str | None
    """Set this one label against the rest."""
    stress_score: tuple[str, ...]
    """The classes whose probabilities add up to the stress score."""
    stress_proxy: tuple[str, ...]
    """The emotions that count as stress when the data has no stress labels."""

    def spelt(self, label: str) -> str:
        return as_written(label) if self.target == "word" else canonical(label)

    def class_of(self, item: Item) -> str | None:
        """None leaves the item out."""
        labels = (item.label, *item.other_labels)
        if self.target == "stress":
            return STRESS if self.stress_of(item) else NON_STRESS
        if self.positive:
            positive = self.spelt(self.positive)
            return positive if positive in labels else f"non_{positive}"
        if len(labels) > 1 or (self.classes and item.label not in map(self.spelt, self.classes)):
            return None
        return item.label

    def given_stress(self, item: Item) -> bool | None:
        if item.stress is None and (self.target == "stress" or item.label in (STRESS, NON_STRESS)):
            return stress_value(item.label)
        return item.stress

    def stress_of(self, item: Item) -> bool:
        """The given stress label, or else the proxy."""
        given = self.given_stress(item)
        return (
            any(label in map(canonical, self.stress_proxy) for label in (item.label, *item.other_labels))
            if given is None
            else given
        )

    def stress_rule(self, classes: Sequence[str]) -> StressRule | None:
        scored = [STRESS] if STRESS in classes else list(map(canonical, self.stress_score))
        places = tuple(index for index, name in enumerate(classes) if name in scored)
        return StressRule(places) if self.target != "word" and 0 < len(places) < len(classes) else None

    def require_classes(self, classes: Sequence[str], items: Sequence[Item]) -> None:
        missing = [name for name in map(self.spelt, self.classes or ()) if name not in classes]
        if len(classes) >= 2 and not missing:
            return
        found = ", ".join(f"{label} ({count})" for label, count in Counter(i.label for i in items).most_common(12))
        if missing:
            raise UserError(
                f"scenario={self.name} needs the label {missing[0]}, but the data has: {found}. "
                "Use scenario=emotion for all of its labels, or scenario=stress for stress labels."
            )
        raise UserError(
            f"scenario={self.name} finds only one class or none ({', '.join(classes)}) among the labels: {found}. "
            "Add data for a second class, or choose another scenario."
        )
