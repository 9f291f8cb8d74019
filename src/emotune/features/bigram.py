"""Text as an ordered sequence: at each step a word, and the bigram that it starts."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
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
        lines = [words(text) or [""] for text in inputs]
        grams = [gram for line in lines for a, b in pairwise([*line, ""]) for gram in (a, f"{a} {b}")]
        hashes = np.fromiter(map(xxh3_64_intdigest, map(str.encode, grams)), np.uint64)
        steps = ((hashes >> 2) + 1).astype(np.int64).reshape(-1, 2)  # 0 is padding
        return [steps[start:end] for start, end in pairwise(accumulate(map(len, lines), initial=0))]
