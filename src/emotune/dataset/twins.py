"""Finding the items that must stay on one side of a split, because they hold the same sound or the same text."""

from collections.abc import Hashable, Sequence

import numpy as np

from emotune.audio.inspection import ClipInfo
from emotune.audio.preparation import AudioSettings
from emotune.corpora.item import Item
from emotune.workspace import Workspace


def find_twins(
    items: Sequence[Item], clips: Sequence[ClipInfo | None], audio: AudioSettings, workspace: Workspace
) -> np.ndarray:
    """A number for each item, equal for twins."""
    return connected([_content(*pair) for pair in zip(items, clips, strict=True)])


def _content(item: Item, clip: ClipInfo | None) -> str | None:
    """Many people say the same words, so a text counts only where there is no speaker."""
    if clip:
        return clip.fingerprint
    return " ".join(item.text.casefold().split()) if item.text and not item.speaker else None


def connected(*keys: Sequence[Hashable | None]) -> np.ndarray:
    """Numbers the groups of items that share any key. None matches nothing."""
    from scipy.sparse import coo_array, csgraph

    count, links = len(keys[0]), []
    for column in keys:
        first: dict[Hashable, int] = {}
        links += [index if key is None else first.setdefault(key, index) for index, key in enumerate(column)]
    graph = coo_array((np.ones(len(links)), (np.tile(np.arange(count), len(keys)), links)), (count, count))
    return csgraph.connected_components(graph, directed=False)[1]
