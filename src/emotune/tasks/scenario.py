"""A scenario: which items take part, under which classes, and how stress is read from them (Table I)."""

import shlex
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from emotune.corpora.item import Item
from emotune.corpora.labels import KNOWN, NON_STRESS, PLACED, STRESS, as_written, canonical, stress_value
from emotune.errors import UserError
from emotune.settings import Settings
from emotune.tasks.stress import StressRule

Label = str | int | float | bool
"""As YAML and the command line read it."""
STRESSFUL = ("anger", "fear", "sad")
"""The paper's list. Any other is the user's, who then vouches for the labels that it leaves out."""


class Scenario(Settings, frozen=True):
    name: str
    target: Literal["emotion", "stress", "word", "ratings"]
    classes: tuple[Label, ...] | None
    """Keep only these labels. None keeps all."""
    positive: Label | None
    """Set this one label against the rest."""
    stress_score: tuple[Label, ...]
    """The classes whose probabilities add up to the stress score."""
    stress_proxy: tuple[Label, ...]
    """The emotions that count as stress when the data has no stress labels."""
    targets: tuple[str, ...] | str | None = None
    """The columns of ratings. None finds them."""
    votes: Literal["shares", "majority"] = "shares"
    """What classes are trained on, where raters voted."""

    def __post_init__(self) -> None:
        if self.target == "ratings" and (self.classes or self.positive is not None):
            raise UserError("scenario=ratings has no classes. Leave out scenario.classes and scenario.positive.")
        if self.target != "ratings" and self.targets is not None and self.name not in ("default", "auto"):
            raise UserError(f"scenario.targets names ratings, but scenario={self.name} has classes. Remove one.")

    def spelt(self, label: Label) -> str:
        return (as_written if self.target == "word" else canonical)(str(label))

    def class_of(self, item: Item) -> str | None:
        """None leaves the item out."""
        labels = (item.label, *item.other_labels)
        if self.target == "stress":
            return STRESS if self.stress_of(item) else NON_STRESS
        if self.positive is not None:
            positive = self.spelt(self.positive)
            votes = [vote.label == positive for vote in item.votes if vote.label]
            return positive if _most(votes, positive in labels) else f"non_{positive}"
        if len(labels) > 1 or (self.classes and item.label not in map(self.spelt, self.classes)):
            return None
        return item.label

    def votes_of(self, item: Item) -> list[str]:
        """Each rater's class. A vote for a label that takes no part stays that label."""
        if self.target == "stress":
            return [STRESS if is_stress else NON_STRESS for is_stress in self._stress_votes(item)]
        return [self.class_of(vote) or vote.label for vote in item.votes if vote.label]

    def given_stress(self, item: Item) -> bool | None:
        if item.stress is None and (self.target == "stress" or item.label in (STRESS, NON_STRESS)):
            return stress_value(item.label)
        return item.stress

    def knows_stress(self, item: Item) -> bool:
        """False where `stress_of` would be a guess from a label of unknown meaning."""
        is_placed = self.stress_proxy != STRESSFUL or {item.label, *item.other_labels} <= PLACED
        return is_placed or self.given_stress(item) is not None or self.stress_of(item)

    def stress_of(self, item: Item) -> bool:
        """The given stress label, or else the proxy."""
        given = self.given_stress(item)
        if given is None:
            given = any(label in map(self.spelt, self.stress_proxy) for label in (item.label, *item.other_labels))
        return _most(self._stress_votes(item), given)

    def _stress_votes(self, item: Item) -> list[bool]:
        has_given = item.stress is not None
        return [self.stress_of(vote) for vote in item.votes if (vote.stress is not None if has_given else vote.label)]

    def stress_rule(self, classes: Sequence[str]) -> StressRule | None:
        if self.target == "word" or self._unplaced(classes):
            return None
        scored = {STRESS, *map(self.spelt, self.stress_score)}
        if self.target == "emotion" and self.positive is None and (absent := sorted(scored - KNOWN - {*classes})):
            raise UserError(f"scenario.stress_score names {absent[0]}, but the classes are {', '.join(classes)}.")
        places = tuple(index for index, name in enumerate(classes) if name in scored)
        return StressRule(places) if 0 < len(places) < len(classes) else None

    def unplaced_note(self, classes: Sequence[str]) -> str | None:
        """Why these classes give no stress output, where a user might expect one."""
        if self.target == "word" or not (unplaced := self._unplaced(classes)) or KNOWN.isdisjoint(classes):
            return None
        example = ",".join([*(name for name in classes if name in STRESSFUL), unplaced[0]])
        remedy = shlex.quote(f"scenario.stress_score=[{example}]")
        return (
            f"There is no stress output, since {', '.join(unplaced[:5])}{', ...' * (len(unplaced) > 5)} may or may not "
            f"be stress. To get one, list the classes that are, as in {remedy}."
        )

    def _unplaced(self, classes: Sequence[str]) -> list[str]:
        if self.stress_score != STRESSFUL or self.positive is not None or (STRESS in classes and len(classes) == 2):
            return []
        return [name for name in classes if name not in PLACED]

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


def _most(votes: Sequence[bool], in_a_tie: bool) -> bool:
    return in_a_tie if 2 * sum(votes) == len(votes) else 2 * sum(votes) > len(votes)
