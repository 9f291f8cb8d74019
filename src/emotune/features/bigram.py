"""Text as an ordered sequence: at each step a word, and the bigram that it starts."""

from collections.abc import Sequence
from itertools import pairwise
from typing import ClassVar

import numpy as np
from xxhash import xxh3_64_intdigest

from emotune.features.feature_set import FeatureSet, Layout, Source
from emotune.text.cleaning import words


class Bigram(FeatureSet, frozen=True):
    """Tokens are 62-bit hashes, so nothing is fitted here: each network builds its vocabulary from its own fold."""

    source: ClassVar[Source] = "text"
    batch_size: ClassVar[int] = 4096
    worth_caching: ClassVar[bool] = False

    def layout(self) -> Layout:
        return Layout("tokens", {"word": 1, "bigram": 1})

    def compute(self, inputs: Sequence[str], rate: int) -> list[np.ndarray]:
        # A line that cleans to nothing is one empty word; the last bigram ends in one.
        return [
            np.array([(token(a), token(f"{a} {b}")) for a, b in pairwise([*(words(text) or [""]), ""])], np.int64)
            for text in inputs
        ]


def token(gram: str) -> int:
    return (xxh3_64_intdigest(gram.encode()) >> 2) + 1  # 0 is padding
