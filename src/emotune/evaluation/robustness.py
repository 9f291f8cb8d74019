"""How a run's test score holds up when the same clips are recorded worse."""

from collections import defaultdict
from dataclasses import replace
from itertools import product, zip_longest

import numpy as np

from emotune.audio.inspection import ClipInfo, inspect_recordings
from emotune.dataset.dataset import Dataset
from emotune.dataset.settings import InputSettings
from emotune.evaluation.headline import headline_of
from emotune.evaluation.protocol import FoldResult
from emotune.evaluation.results import Results
from emotune.features.examples import Examples
from emotune.features.extraction import extract

CONDITIONS = {
    "noise": "ambience:20",
    "babble": "babble:15",
    "echo": "reverb:0.5",
    "telephone": "band:3400",
    "quiet": "gain:-25",
}
DESCRIPTIONS = {
    "clean": "As recorded",
    "noise": "Noise at 20 dB",
    "babble": "Babble at 15 dB",
    "echo": "Echo, RT60 0.5 s",
    "telephone": "Telephone band",
    "quiet": "25 dB quieter",
}


def robustness_scores(results: Results, most_clips: int) -> dict[str, float] | None:
    """The headline of a sample of the test clips, `clean` and under each condition, each by its own fold's classifier.

    None for a model that hears no speech. A transcript stays as it was.
    """
    if not most_clips or not results.experiment.data.reads("audio"):
        return None
    places = _balanced_sample(results.dataset.task.strata(results.answers.labels), most_clips, results.experiment.seed)
    places = places[np.argsort(results.items[places])]
    items, labels = results.items[places], results.answers.labels[places]
    predicted = np.zeros((1 + len(CONDITIONS), *labels.shape), labels.dtype)
    by_inputs = defaultdict[tuple[InputSettings, ...], list[FoldResult]](
        list
    )  # the folds of a nested search may differ in their features
    for result in results.folds:
        by_inputs[
            tuple(InputSettings(b.features, b.audio, (), b.per_speaker) for b in result.classifier.branches)
        ].append(result)
    for branches, folds in by_inputs.items():
        if not (tested := [result for result in folds if np.isin(items, result.fold.held_out).any()]):
            continue
        sample = np.intersect1d(items, np.concatenate([result.fold.held_out for result in tested]))
        versions = [_versions(results.dataset, inputs, sample) for inputs in branches]
        for result, (number, answers) in product(tested, enumerate(predicted)):
            is_own = np.isin(items, result.fold.held_out)
            examples = [own[number] if own else clean for own, clean in zip(versions, result.examples, strict=True)]
            estimates = result.classifier.estimates(examples, items[is_own])
            answers[is_own] = results.tested.decisions(estimates, result.classifier.task.columns(estimates))
    score = headline_of(results.answers).of
    return {name: score(labels, answers) for name, answers in zip(["clean", *CONDITIONS], predicted, strict=True)}


def _balanced_sample(labels: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Places in `labels`, taken from each class in turn."""
    order = np.random.default_rng(seed).permutation(len(labels))
    rounds = zip_longest(*(order[labels[order] == label] for label in np.unique(labels)))
    return np.array([place for own in rounds for place in own if place is not None][:size])


def _versions(dataset: Dataset, inputs: InputSettings, items: np.ndarray) -> list[Examples]:
    """The examples of `items` as they are, then under each condition. Empty for text."""
    if inputs.features.source != "audio":
        return []
    chosen = [dataset.items[index] for index in items]
    found = inspect_recordings(chosen, inputs.audio, dataset.workspace)
    clips = [clip if isinstance(clip, ClipInfo) else None for clip in found]
    every, _ = extract(inputs.features, inputs.audio, chosen, clips, dataset.workspace, [*CONDITIONS.values()])
    speakers, versions = np.array([speaker or "" for speaker in dataset.splitter.speakers]), []
    for number in range(1 + len(CONDITIONS)):
        rows = np.flatnonzero(every.version == number)
        own = replace(
            every,
            values=every.values[every.steps_of(rows)],
            lengths=every.lengths[rows],
            item=items[every.item[rows]],
            version=0 * rows,
        )
        versions.append(own.centred_by_speaker(speakers) if inputs.per_speaker else own)
    return versions
