"""What a run keeps of its results for later use."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from emotune.audio.augmentation import augmented_clip
from emotune.audio.inspection import ClipRequest
from emotune.audio.preparation import AudioSettings
from emotune.audio.quality import Quality
from emotune.cache import Arrays, fingerprint
from emotune.code_identity import code_identity
from emotune.dataset.dataset import Dataset
from emotune.evaluation.results import Results
from emotune.inference.familiarity import Familiarity, trained_distance
from emotune.inference.saved_model import SavedModel
from emotune.settings import describe
from emotune.workspace import CachedWork

MEASURED_CLIPS = 60


def saved_model(results: Results) -> SavedModel:
    dataset, settings = results.dataset, results.experiment.data
    familiarity = _familiarity(results) if settings.reads("audio") else None
    transcriber = settings.transcriber if settings.reads("text") else None
    if transcriber and dataset.was_transcribed:
        transcriber = transcriber.pinned()
    return SavedModel(
        results.classifier, results.experiment.data.audio, familiarity, describe(transcriber) if transcriber else None
    )


def _familiarity(results: Results) -> Familiarity:
    dataset, inputs = results.dataset, [branch.inputs for branch in results.experiment.branches]
    if len(results.folds) > 1:
        trained, examples = dataset.splitter.trainable, [dataset.examples(own) for own in inputs]
    else:
        trained, examples = results.folds[0].fold.train, results.folds[0].examples
    speech = [own for own in inputs if own.features.source == "audio"]
    return Familiarity.of(
        [_heard(dataset, trained, own.augment) for own in speech],
        trained_distance(results.classifier, examples, trained),
        max(clip.seconds for index in trained if (clip := dataset.clips[index])),
        all(own.audio.normalize for own in speech),
    )


def _heard(dataset: Dataset, trained: np.ndarray, recipes: Sequence[str]) -> list[Quality]:
    """The training clips, and a sample of their copies that counts as much as all the copies would."""
    clips = [(dataset.items[index], clip) for index in trained if (clip := dataset.clips[index])]
    audio, step = dataset.settings.audio, 1 + len(clips) // MEASURED_CLIPS
    settings = fingerprint(code_identity(augmented_clip, Quality), describe(audio))
    requests = {
        fingerprint(settings, clip.fingerprint, recipe): (ClipRequest.of(item, clip, dataset.workspace), recipe)
        for item, clip in clips[::step]
        for recipe in recipes
    }
    copies = [quality for _, quality, _ in dataset.workspace.map(_Measurement(audio), requests, "clips")]
    return [clip.quality for _, clip in clips] + step * copies


@dataclass(frozen=True)
class _Measurement(CachedWork[tuple[ClipRequest, str], Quality]):
    audio: AudioSettings

    title = "Measuring the augmented copies"

    def compute(self, requests: Sequence[tuple[ClipRequest, str]]) -> list[Quality]:
        copies = (
            augmented_clip(clip.trimmed(self.audio), self.audio, recipe, int(clip.fingerprint, 16))
            for clip, recipe in requests
        )
        return [Quality.of(copy, self.audio.rate) for copy in copies]

    def packed(self, result: Quality) -> Arrays:
        return {"quality": np.array(result)}

    def unpacked(self, entry: Arrays) -> Quality:
        return Quality(*entry["quality"].tolist())
