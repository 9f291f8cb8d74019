"""What a run keeps of its results for later use."""

from emotune.evaluation.results import Results
from emotune.inference.familiarity import Familiarity, feature_distances
from emotune.inference.saved_model import SavedModel
from emotune.settings import describe


def saved_model(results: Results) -> SavedModel:
    dataset, settings = results.dataset, results.dataset.settings
    trained = dataset.splitter.trainable if len(results.folds) > 1 else results.folds[0].fold.train
    familiarity = None
    if settings.reads("audio"):
        examples = [dataset.examples(branch.inputs) for branch in results.experiment.branches]
        clips = [clip for index in trained if (clip := dataset.clips[index])]
        distances = feature_distances(
            results.classifier, examples if len(results.folds) > 1 else results.folds[0].examples, trained
        )
        familiarity = Familiarity.of(clips, distances, results.experiment.data.audio.normalize)
    transcriber = settings.transcriber if settings.reads("text") else None
    if transcriber and dataset.was_transcribed:
        transcriber = transcriber.pinned()
    return SavedModel(
        results.classifier, results.experiment.data.audio, familiarity, transcriber and describe(transcriber)
    )
