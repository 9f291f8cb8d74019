"""What a run did, in the words of a paper's methods section."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from emotune.dataset.conditions import in_words
from emotune.dataset.settings import InputSettings
from emotune.evaluation.experiment import BranchSettings
from emotune.evaluation.results import Results
from emotune.features.encoder import Encoder
from emotune.features.feature_set import FeatureSet
from emotune.features.frozen_states import FrozenStates
from emotune.features.joined import Joined
from emotune.models.finetune import Finetune
from emotune.models.model import Model
from emotune.report import rater_text
from emotune.report.rating_text import amount
from emotune.report.summary import Metrics, interval, percent, protocol

TITLES = {
    "Acoustic204": "204 acoustic statistics of pitch, voice quality, energy and the spectrum",
    "Frames": "time series of 40 acoustic descriptors",
    "Mfcc38": "38 mel-frequency cepstral coefficients and their differences",
    "Bigram": "words and word bigrams",
    "BiLSTMCNN": "BiLSTM-CNN",
    "Linear": "regularised linear model",
    "KernelRidge": "kernel ridge model with an RBF kernel",
    "SVM": "support vector machine",
    "AutoencoderClassifier": "model on the code of a GRU autoencoder",
}
POOLINGS = {
    "mean": "pooled by their mean",
    "mean_std": "pooled by their mean and standard deviation",
    "start_middle_end": "pooled over each third of the clip",
    "sequence": "as a sequence",
}


def features_title(features: FeatureSet) -> str:
    if isinstance(features, Joined):
        return f"{features_title(features.first)}, joined with {features_title(features.second)}"
    if isinstance(features, FrozenStates):
        return f"the states of {_name(features.encoder)} after its {features.frozen} frozen layer(s)"
    if isinstance(features, Encoder):
        name = _name(features)
        return f"layers {features.layers[0]} to {features.layers[1]} of the frozen {name}, {POOLINGS[features.pooling]}"
    return TITLES.get(type(features).__name__, f"{type(features).__name__} features")


def _name(encoder: Encoder) -> str:
    return Path(encoder.weights.name).name if Path(encoder.weights.name).is_dir() else encoder.weights.name


def model_title(model: Model) -> str:
    if isinstance(model, Finetune):
        way = f" through adapters of rank {model.lora_rank}" if model.lora_rank else ""
        return f"linear head on layers {model.numbers[0] + 1} to {model.numbers.stop}, which were fine-tuned{way},"
    return TITLES.get(type(model).__name__, f"{type(model).__name__} model")


def methods_paragraph(results: Results, metrics: Metrics) -> str:
    dataset, data, run = results.dataset, metrics["data"], metrics["run"]
    speakers = len({*dataset.splitter.speakers} - {None})
    names, branches = dataset.task.names, results.experiment.branches
    labels = f"in {len(names)} classes ({_listed(names)})" if dataset.task.chooses else f"rated for {_listed(names)}"
    corpora = _corpora(results, run["data"])
    is_blind = metrics.get("search", {}).get("nested") is not False
    unit = "recordings" if dataset.settings.reads("audio") else "texts"
    sentences = [
        f"We used {data['items']:,} {'synthetic ' * metrics['protocol']['synthetic']}{unit} from {corpora}"
        f"{f', by {speakers:,} speakers' * bool(speakers)}, {labels}.",
        rater_text.method(metrics["raters"]) if "raters" in metrics else "",
        *_conditions(results, metrics),
        "Stress labels were derived from emotions or intents, as a proxy." * (metrics["protocol"]["labels"] == "proxy"),
        *_models(branches),
        "The models' outputs were weighted on validation data and summed." * (len(branches) > 1),
        _search(metrics),
        f"Performance was measured using {protocol(metrics)}; scaling{', model selection' * is_blind} and calibration "
        "used training and validation data only.",
        {False: "Test speakers or items also occurred in training.", None: "Speakers were not known.", True: ""}[
            metrics["protocol"]["speaker_independent"]
        ],
        (_class_scores if dataset.task.chooses else _rating_scores)(metrics["test"]),
        f"The experiment was run with emotune {run['version']} and seed {run['seed']}.",
    ]
    return " ".join(filter(None, sentences))


def _class_scores(test: Metrics) -> str:
    return (
        f"On {test['items']:,} test items the unweighted average recall (UAR) was {percent(test['uar'])} (95% interval "
        f"over {test['uar_ci_over']}: {interval(test)}; chance: {percent(test['majority']['uar'])}) and the accuracy "
        f"{percent(test['accuracy'])}."
    )


def _rating_scores(test: Metrics) -> str:
    scores = "; ".join(
        f"{own['ccc']:.3f} for {name} ({interval(own)}; r = {own['r']:.3f}, mean absolute error {amount(own['mae'])})"
        for name, own in test["targets"].items()
    )
    return (
        "Predictions were scaled to the ratings' mean and variance on validation data. "
        f"On {test['items']:,} test items the concordance correlation coefficient (CCC), with its 95% interval by a "
        f"jackknife over {test['ccc_ci_over']}, was {scores}. Split conformal 90% ranges held "
        f"{percent(test['coverage'])} of the ratings."
    )


def _corpora(results: Results, main: str) -> str:
    others = len(results.dataset.settings.corpora) - 1
    return main + f" and {others} other corp{'us' if others == 1 else 'ora'}" * bool(others)


def _conditions(results: Results, metrics: Metrics) -> Iterator[str]:
    split, data = results.dataset.settings.split, metrics["data"]
    for side, condition in (("Training", split.train_where), ("Testing", split.test_where)):
        if condition:
            yield f"{side} used only the items whose {in_words(condition)}."
    if metrics["protocol"]["split"] == "test_data":
        yield f"The model was trained without the second corpus, and tested on its {metrics['test']['items']:,} items."
    if data.get("classes") != data.get("trained_classes"):
        yield f"Scores cover the {len(data['classes'])} classes of the test data ({_listed(data['classes'])})."


def _models(branches: Sequence[BranchSettings]) -> Iterator[str]:
    """Inputs that several models share are described once."""
    for inputs in dict.fromkeys(branch.inputs for branch in branches):
        yield _inputs(inputs)
        for words, count in Counter(_fitting(branch) for branch in branches if branch.inputs == inputs).items():
            yield f"{words}{f' ({count} times, with different settings)' * (count > 1)}."


def _inputs(inputs: InputSettings) -> str:
    words = "Each text"
    if inputs.features.source == "audio":
        audio = inputs.audio
        levelled = ", trimmed by a speech detector (Silero VAD)" * (audio.detector == "trim")
        levelled += ", brought to one level" * audio.normalize
        levelled += f", overlaid with pink noise {audio.mask_db:g} dB below the speech" if audio.mask_db else ""
        words = f"Each clip was resampled to {inputs.audio.rate / 1000:g} kHz{levelled} and"
    words += f"{' was' * (inputs.features.source == 'text')} described by {features_title(inputs.features)}"
    words += ", less the speaker's mean" * inputs.per_speaker + ". "
    if inputs.augment:
        words += f"Training also saw {len(inputs.augment)} altered version(s) of each training clip. "
    return words.rstrip()


def _fitting(branch: BranchSettings) -> str:
    model, training = branch.model, branch.training
    if model.refits:
        return f"A {model_title(model)} was fitted to these features"
    members, epochs = training.trainer.members, training.trainer.max_epochs
    subject = f"An ensemble of {members} networks ({model_title(model)})" if members > 1 else f"A {model_title(model)}"
    return f"{subject} was trained for at most {epochs} epochs, in batches of {training.batches.batch_size}"


def _search(metrics: Metrics) -> str:
    if not (search := metrics.get("search")):
        return ""
    chosen = f"The configuration was chosen among {search['trials']} trials, by cross-validation"
    if search.get("nested") is False:
        return (
            f"{chosen} on all the data, without nesting. To correct for selection, each test fold was scored with the "
            "configuration that the other folds' predictions chose."
        )
    return f"{chosen} on the training data."


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:12]) + f" and {len(names) - 12} more" * (len(names) > 12)
