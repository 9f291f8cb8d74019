"""How long this machine will take over a dataset's features."""

import time
from dataclasses import replace

import numpy as np

from emotune.dataset.dataset import Dataset
from emotune.dataset.settings import InputSettings
from emotune.features.extraction import extract
from emotune.features.feature_set import Source
from emotune.parallel import core_count
from emotune.settings import Seconds

BATCHES = 2


def amounts(dataset: Dataset, source: Source) -> np.ndarray:
    """For each item, its seconds of speech or its hundreds of characters."""
    if source == "audio":
        return np.array([clip.seconds if clip else 0 for clip in dataset.clips])
    return np.array([len(item.text or "") / 100 for item in dataset.items])


def worker_count(dataset: Dataset) -> int:
    return dataset.workspace.workers or core_count()


def measured_seconds(dataset: Dataset, inputs: InputSettings) -> Seconds:
    """For one version of every item, from a sample that stays in the cache."""
    features, sizes = inputs.features.pinned(), amounts(dataset, inputs.features.source)
    # A new sample each time, or an earlier one's cached values would pass for speed.
    first, *sample = np.random.default_rng().permutation(len(sizes))[: 1 + BATCHES * features.batch_size].tolist()

    def seconds(indices: list[int]) -> Seconds:
        """In this process, since starting workers would take as long as the sample does."""
        items, clips = [dataset.items[index] for index in indices], [dataset.clips[index] for index in indices]
        started = time.perf_counter()
        extract(features, inputs.audio, items, clips, replace(dataset.workspace, workers=1))
        return time.perf_counter() - started

    seconds([first])  # which loads the weights and the compiled code
    return seconds(sample) * float(sizes.sum() / max(sizes[sample].sum(), 1e-9)) / worker_count(dataset)
