"""What a feature set provides."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np

from emotune.settings import Settings

Source = Literal["audio", "text"]


class Layout(Settings, frozen=True):
    """The shape of one window's features: (1, width) for a vector, else (steps, width)."""

    kind: Literal["vector", "sequence", "tokens"]
    groups: dict[str, int]
    """Named runs of columns. A network reads a vector as one step per group."""

    @property
    def width(self) -> int:
        return sum(self.groups.values())

    def spans(self) -> dict[str, slice]:
        ends = np.cumsum(list(self.groups.values())).tolist()
        return {name: slice(end - size, end) for (name, size), end in zip(self.groups.items(), ends, strict=True)}


class FeatureSet(Settings, frozen=True):
    source: ClassVar[Source] = "audio"
    batch_size: ClassVar[int] = 16
    """Items handed to `compute` at a time."""
    worth_caching: ClassVar[bool] = True

    def layout(self) -> Layout:
        raise NotImplementedError

    def compute(self, inputs: Sequence[Any], rate: int) -> list[np.ndarray]:
        """One (steps, width) array for each window of samples, or each text. It must not depend on the others."""
        raise NotImplementedError

    def names(self) -> list[str]:
        """One for each column."""
        groups = self.layout().groups.items()
        return [group if size == 1 else f"{group}.{number}" for group, size in groups for number in range(size)]

    def columns_of(self, narrower: "FeatureSet") -> np.ndarray | None:
        """The columns of this set's vector that are `narrower`'s values, in its order, or None if some are absent."""
        return None

    def pinned(self) -> Self:
        """These settings with all that depends on the day or the machine made explicit."""
        return self

    def warm_up(self) -> bool:
        """Load what forked workers should share. Returns False if workers must not be used, as on a GPU."""
        return True

    def save_weights(self, folder: Path) -> None:
        """Write any pretrained weights into a saved model."""

    def with_weights(self, folder: Path) -> Self:
        """These settings, reading the weights that `save_weights` wrote."""
        return self
