"""What `emotune auto` may try."""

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
    families: dict[str, Family]
    """In the order in which they are tried. The last of each source needs no download, and gives the first trial."""
