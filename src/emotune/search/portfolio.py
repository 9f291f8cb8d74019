"""What `emotune auto` may try."""

from collections.abc import Collection

from emotune.features.feature_set import Source
from emotune.settings import Positive, Settings


class Family(Settings, frozen=True):
    """Candidates whose features all come from one pass over the data."""

    source: Source
    cost: Positive
    """About how many seconds one core takes for a second of speech, or for 100 characters."""
    features: tuple[str, ...]
    """Overrides that give the widest features of the family."""
    candidates: dict[str, tuple[str, ...]]
    """Further overrides for each, the likeliest winner first."""
    targets: tuple[str, ...] = ("emotion", "stress", "ratings")
    download_gb: Positive | None = None
    is_fallback: bool = False
    """Tried only if no earlier family of its source could be."""


class Portfolio(Settings, frozen=True):
    families: dict[str, Family | None]
    """In the order in which they are tried. None leaves out a family of the portfolio that this one extends."""

    def suited(self, sources: Collection[Source], target: str) -> dict[str, Family]:
        return {n: f for n, f in self.families.items() if f and f.source in sources and target in f.targets}


def first_families(families: dict[str, Family]) -> list[str]:
    """For each source its last fallback, which needs no download, or else its first family."""
    first: dict[Source, str] = {}
    for name, family in families.items():
        if family.is_fallback or family.source not in first:
            first[family.source] = name
    return list(first.values())
