"""Two feature sets side by side."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from emotune.errors import UserError
from emotune.features.feature_set import FeatureSet, Layout


class Joined(FeatureSet, frozen=True):
    first: Any
    second: Any

    def layout(self) -> Layout:
        parts = {"first": self.first, "second": self.second}
        if any((part.source, part.layout().kind) != ("audio", "vector") for part in parts.values()):
            raise UserError("Only pooled speech features can be joined. For speech with text, use model=fusion.")
        groups = {
            f"{name}_{group}": size for name, part in parts.items() for group, size in part.layout().groups.items()
        }
        return Layout("vector", groups)

    def names(self) -> list[str]:
        return [f"{part}_{name}" for part in ("first", "second") for name in getattr(self, part).names()]

    def compute(self, inputs: Sequence[Any], rate: int) -> list[np.ndarray]:
        return [
            np.hstack(rows)
            for rows in zip(self.first.compute(inputs, rate), self.second.compute(inputs, rate), strict=True)
        ]

    def pinned(self) -> Self:
        return type(self)(self.first.pinned(), self.second.pinned())

    def warm_up(self) -> bool:
        return all([self.first.warm_up(), self.second.warm_up()])

    def save_weights(self, folder: Path) -> None:
        self.first.save_weights(folder / "first")
        self.second.save_weights(folder / "second")

    def with_weights(self, folder: Path) -> Self:
        return type(self)(self.first.with_weights(folder / "first"), self.second.with_weights(folder / "second"))
