"""Which feature sets can go into an ONNX graph."""

from emotune.errors import UserError
from emotune.features.bigram import Bigram
from emotune.features.feature_set import FeatureSet
from emotune.features.frozen_states import FrozenStates
from emotune.features.joined import Joined
from emotune.features.mfcc38 import Mfcc38
from emotune.features.transformers_encoders import TextEncoder, Wav2Vec2
from emotune.features.whisper import Whisper
from emotune.inference.classifier import Classifier

PRAAT = ("emotune.features.acoustic204", "emotune.features.frames")
FEATURES_IN = "The default, input=features, exports the network that reads the features."


def require_exportable(classifier: Classifier) -> None:
    for branch in classifier.branches:
        if obstacle := obstacle_in(branch.features):
            others = "whisper, wav2vec2 or mfcc38" if branch.features.source == "audio" else "text_encoder"
            raise UserError(f"{obstacle}, which cannot go into a graph. {FEATURES_IN} Or train with features={others}.")
        if branch.per_speaker:
            raise UserError(f"With per_speaker=true a model needs a speaker's other clips too. {FEATURES_IN}")


def obstacle_in(features: FeatureSet) -> str | None:
    if isinstance(features, Joined):
        return obstacle_in(features.first) or obstacle_in(features.second)
    if isinstance(features, FrozenStates):
        return obstacle_in(features.encoder)
    if type(features) in (Whisper, Wav2Vec2, TextEncoder, Mfcc38):
        return None
    if isinstance(features, Bigram):
        return "This model knows its words only by their hashes"
    return (
        f"{type(features).__name__} is computed by {'Praat' if type(features).__module__ in PRAAT else 'Python code'}"
    )
