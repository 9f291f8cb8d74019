"""Computing a feature set for a corpus, on all cores, once."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from emotune.audio.augmentation import augment
from emotune.audio.preparation import AudioSettings
from emotune.cache import Cache, file_fingerprint, fingerprint
from emotune.corpora.item import Item
from emotune.errors import UserError
from emotune.features.examples import Examples
from emotune.features.feature_set import FeatureSet
from emotune.features.survey import Sound, Workspace, read_item
from emotune.parallel import chunked, map_unordered
from emotune.settings import Settings, describe
from emotune.terminal import progress

# Raise this when shared signal code changes. An edit to a feature set's own module is noticed without it.
EXTRACTION_VERSION = 1


class Request(NamedTuple):
    """One version of a clip. A text needs no more than itself."""

    item: Item
    sound: str
    samples: np.ndarray | None
    augmentation: str | None
    repeat: int
    """How often the same augmentation came before. Each time draws anew."""


def compute(features: FeatureSet, audio: AudioSettings, inputs: Sequence[Any]) -> list[list[np.ndarray]]:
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
    sounds: Sequence[Sound | None],
    workspace: Workspace,
    augmentations: Sequence[str] = (),
) -> tuple[Examples, int]:
    """The examples, and how many clips or texts were computed because the cache lacked them."""
    cache = workspace.cache.section("features") if features.worth_caching else Cache(None)
    is_audio = features.source == "audio"
    layout = features.layout()
    settings = fingerprint(EXTRACTION_VERSION, _identity(features), describe(audio) if is_audio else None)
    versions = [(None, 0), *((name, augmentations[:place].count(name)) for place, name in enumerate(augmentations))]
    uses: list[tuple[int, str, bool]] = []
    requests: dict[str, Request | str] = {}
    for index, (item, sound) in enumerate(zip(items, sounds, strict=True)):
        if is_audio and sound:
            for version, repeat in versions:
                key = fingerprint(settings, sound.fingerprint, [version, repeat] if repeat else version)
                samples = workspace.decoded.get(sound.fingerprint)
                requests[key] = Request(item, sound.fingerprint, samples, version, repeat)
                uses.append((index, key, bool(version)))
        elif not is_audio and item.text is not None:
            key = fingerprint(settings, item.text) if cache.folder else item.text
            requests[key] = item.text
            uses.append((index, key, False))
    workspace.decoded.clear()

    found = {key: _unpacked(entry) for key in requests if cache.folder and (entry := cache.get(key))}
    pending = [(key, request) for key, request in requests.items() if key not in found]
    if not is_audio and features.worth_caching:
        pending.sort(key=lambda pair: len(pair[1]))  # texts of like length share an encoder's batch
    workers = workspace.workers if not pending or features.warm_up() else 1
    with progress("Extracting features", len(pending)) as advance:
        chunks = chunked(pending, features.batch_size)
        for chunk, results in map_unordered(_Extractor(features, audio, cache), chunks, workers):
            found |= {key: rows for (key, _), rows in zip(chunk, results, strict=True)}
            advance(len(chunk))
    rows = [(row, index, is_augmented) for index, key, is_augmented in uses for row in found[key]]
    return Examples.pack(layout, *([entry[part] for entry in rows] for part in range(3))), len(pending)  # type: ignore[arg-type]


@dataclass(frozen=True)
class _Extractor:
    features: FeatureSet
    audio: AudioSettings
    cache: Cache

    def __call__(self, chunk: Sequence[tuple[str, Request | str]]) -> list[list[np.ndarray]]:
        inputs = [request if isinstance(request, str) else self._samples(request) for _, request in chunk]
        results = compute(self.features, self.audio, inputs)
        for (key, request), rows in zip(chunk, results, strict=True):
            if rows[0].dtype.kind == "f" and not all(np.isfinite(row).all() for row in rows):
                name = repr(request[:60]) if isinstance(request, str) else request.item.name
                raise UserError(f"{name}: {type(self.features).__name__} gave NaN. Remove it, or mend the features.")
            if self.cache.folder:
                self.cache.put(key, {str(number): row for number, row in enumerate(rows)})
        return results

    def _samples(self, request: Request) -> np.ndarray:
        if request.samples is not None:
            samples = request.samples.copy()  # its other versions share it, and a feature set may work in place
        else:
            samples = self.audio.trimmed(read_item(request.item, self.audio.rate))
            if fingerprint(samples) != request.sound:
                raise UserError(f"{request.item.name} changed while it was being read. Run the command again.")
        if request.augmentation:
            return augment(samples, self.audio.rate, request.augmentation, seed=int(request.sound, 16) + request.repeat)
        return samples


def _identity(settings: Settings) -> list[Any]:
    parts = (getattr(settings, name) for name in settings.__struct_fields__)
    nested = [_identity(part) for part in parts if isinstance(part, FeatureSet)]
    kinds = [kind for kind in type(settings).__mro__ if issubclass(kind, FeatureSet) and kind is not FeatureSet]
    return [describe(settings), [file_fingerprint(Path(inspect.getfile(kind))) for kind in kinds], nested]


def _unpacked(entry: dict[str, np.ndarray]) -> list[np.ndarray]:
    return [entry[str(number)] for number in range(len(entry))]
