"""Finding the items that must stay on one side of a split, because they hold the same sound or the same text."""

import string
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from emotune.audio.inspection import ClipInfo, ClipRequest
from emotune.audio.preparation import AudioSettings
from emotune.cache import file_fingerprint
from emotune.corpora.item import Item
from emotune.dataset.copies import join_copies
from emotune.dataset.neighbours import components
from emotune.settings import Seconds
from emotune.workspace import Workspace

# Spans are twins when they share this much, or this part of the longer or of the shorter. Neighbouring words share
# less: in TIMIT, a consonant of up to 0.15 s.
SHARED: Seconds = 0.2
OF_LONGER, OF_SHORTER = 0.49, 0.9

Span = tuple[Seconds, Seconds, int]
"""Start, end and the item's number."""


def find_twins(
    items: Sequence[Item], clips: Sequence[ClipInfo | None], audio: AudioSettings, workspace: Workspace
) -> np.ndarray:
    """A number for each item, equal for twins."""
    # Many people say the same words, so a text counts only where there is no speaker.
    texts = _bare([None if clip or item.speaker else item.text for item, clip in zip(items, clips, strict=True)])
    known = connected([clip and clip.fingerprint for clip in clips], texts, _overlapping(items, clips).tolist())
    requests = {index: ClipRequest.of(items[index], clip, workspace) for index, clip in enumerate(clips) if clip}
    groups = np.unique(known[list(requests)], return_inverse=True)[1]
    copies = dict(zip(requests, join_copies(list(requests.values()), groups, audio, workspace).tolist(), strict=True))
    return connected(known.tolist(), [copies.get(index) for index in range(len(items))])


def connected(*keys: Sequence[Hashable | None]) -> np.ndarray:
    """Numbers the groups of items that share any key. None matches nothing."""
    count, links = len(keys[0]), []
    for column in keys:
        first: dict[Hashable, int] = {}
        links += [index if key is None else first.setdefault(key, index) for index, key in enumerate(column)]
    return components(count, np.tile(np.arange(count), len(keys)), np.array(links, int))


def _bare(texts: Sequence[str | None]) -> list[str | None]:
    """Without case, spacing and punctuation. A text that is all punctuation keeps it."""
    folded = ["".join(unicodedata.normalize("NFKC", text or "").casefold().split()) for text in texts]
    signs = [sign for sign in {*"".join(folded)} if unicodedata.category(sign).startswith(("P", "Cf"))]
    dropped = dict.fromkeys(map(ord, [*signs, *string.punctuation]))
    return [text.translate(dropped) or text or None for text in folded]


def _overlapping(items: Sequence[Item], clips: Sequence[ClipInfo | None]) -> np.ndarray:
    """Numbers the groups of spans that overlap in one recording, under whatever name."""
    links = []
    if any(item.start is not None or item.end is not None for item in items):
        paths = {item.path for item, clip in zip(items, clips, strict=True) if clip and item.path}
        contents = {path: file_fingerprint(path) for path in paths}
        recordings: dict[str, list[Span]] = defaultdict(list)
        for index, (item, clip) in enumerate(zip(items, clips, strict=True)):
            if clip and item.path:
                recordings[contents[item.path]].append((item.start or 0, (item.start or 0) + clip.seconds, index))
        for spans in recordings.values():
            reaching: list[Span] = []
            for span in sorted(spans):
                links += [(other[2], span[2]) for other in reaching if _share_enough(other, span)]
                reaching = [max([*reaching, span], key=lambda own: own[1]), span]  # the furthest and the latest
    return components(len(items), *np.array(links, int).reshape(-1, 2).T)


def _share_enough(earlier: Span, later: Span) -> bool:
    shorter, longer = sorted(end - start for start, end, _ in (earlier, later))
    return min(earlier[1], later[1]) - later[0] >= min(SHARED, OF_LONGER * longer, OF_SHORTER * shorter) - 1e-3
