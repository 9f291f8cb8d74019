"""Computing a feature set for a corpus, on all cores, once."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from emotune.audio.augmentation import augmented_clip
from emotune.audio.inspection import ClipInfo, ClipRequest
from emotune.audio.preparation import AudioSettings
from emotune.cache import Arrays, fingerprint
from emotune.corpora.item import Item
from emotune.errors import UserError
from emotune.features.examples import Examples
from emotune.features.feature_set import FeatureSet
from emotune.features.identity import feature_identity
from emotune.settings import describe
from emotune.workspace import CachedWork, Workspace

Rows = list[np.ndarray]


class Request(NamedTuple):
    """One version of a clip. A text needs no more than itself."""

    clip: ClipRequest
    augmentation: str | None
    repeat: int
    """How often the same augmentation came before. Each time draws anew."""


def compute(features: FeatureSet, audio: AudioSettings, inputs: Sequence[Any]) -> list[Rows]:
    """The rows of each trimmed clip or each text: the one preprocessing path of training and prediction."""
    if features.source == "text":
        return [[row] for row in features.compute(inputs, audio.rate)]
    windows = [audio.windows(clip) for clip in inputs]
    rows = iter(features.compute([window for clip in windows for window in clip], audio.rate))
    return [list(islice(rows, len(clip))) for clip in windows]


def extract(
    features: FeatureSet,
    audio: AudioSettings,
    items: Sequence[Item],
    clips: Sequence[ClipInfo | None],
    workspace: Workspace,
    augmentations: Sequence[str] = (),
) -> tuple[Examples, int]:
    """The examples, and how many clips or texts were computed because the cache lacked them."""
    is_audio, layout = features.source == "audio", features.layout()
    settings = fingerprint(feature_identity(features), describe(audio) if is_audio else None)
    versions = [(None, 0), *((name, augmentations[:place].count(name)) for place, name in enumerate(augmentations))]
    uses: list[tuple[int, str, int]] = []
    requests: dict[str, Request | str] = {}
    for index, (item, info) in enumerate(zip(items, clips, strict=True)):
        if is_audio and info:
            for number, version in enumerate(versions):
                key = fingerprint(settings, info.fingerprint, version)
                requests[key] = Request(ClipRequest.of(item, info, workspace), *version)
                uses.append((index, key, number))
        elif not is_audio and item.text is not None:
            key = fingerprint(settings, item.text) if features.worth_caching else item.text
            requests[key] = item.text
            uses.append((index, key, 0))
    workspace.decoded.clear()
    if not is_audio and features.worth_caching:  # texts of like length share an encoder's batch
        requests = dict(sorted(requests.items(), key=lambda pair: len(pair[1])))

    found, computed = {}, 0
    section = "features" if features.worth_caching else None
    for key, own, is_new in workspace.map(_Extraction(features, audio), requests, section):
        found[key], computed = own, computed + is_new
    rows = [(row, index, version) for index, key, version in uses for row in found[key]]
    return Examples.pack(layout, *([entry[part] for entry in rows] for part in range(3))), computed  # type: ignore[arg-type]


@dataclass(frozen=True)
class _Extraction(CachedWork[Request | str, Rows]):
    features: FeatureSet
    audio: AudioSettings

    title = "Extracting features"

    @property
    def batch_size(self) -> int:
        return self.features.batch_size

    def warm_up(self) -> bool:
        return self.features.warm_up()

    def compute(self, requests: Sequence[Request | str]) -> list[Rows]:
        inputs = [request if isinstance(request, str) else self._samples(request) for request in requests]
        results = compute(self.features, self.audio, inputs)
        for request, rows in zip(requests, results, strict=True):
            if rows[0].dtype.kind == "f" and not all(np.isfinite(row).all() for row in rows):
                name = repr(request[:60]) if isinstance(request, str) else request.clip.item.name
                raise UserError(f"{name}: {type(self.features).__name__} gave NaN. Remove it, or mend the features.")
        return results

    def _samples(self, request: Request) -> np.ndarray:
        samples = request.clip.trimmed(self.audio)
        if not request.augmentation:
            return samples
        seed = int(request.clip.fingerprint, 16) + request.repeat
        return augmented_clip(samples, self.audio, request.augmentation, seed)

    def packed(self, result: Rows) -> Arrays:
        return {str(number): row for number, row in enumerate(result)}

    def unpacked(self, entry: Arrays) -> Rows:
        return [entry[str(number)] for number in range(len(entry))]
