"""What decides a dataset, and what is computed from it."""

from dataclasses import dataclass

from emotune.audio.preparation import AudioSettings
from emotune.corpora.corpus import Corpus
from emotune.dataset.splits import SplitSettings
from emotune.features.feature_set import FeatureSet, Source
from emotune.tasks.scenario import Scenario
from emotune.text.transcriber import Transcriber


@dataclass(frozen=True)
class DataSettings:
    corpora: tuple[Corpus, ...]
    """The main one, then those that are only trained on."""
    test_corpus: Corpus | None
    skip_bad: bool
    scenario: Scenario
    split: SplitSettings
    audio: AudioSettings
    """How recordings are checked, identified and transcribed."""
    transcriber: Transcriber | None
    sources: frozenset[Source]
    """What the models read."""

    def reads(self, source: Source) -> bool:
        return source in self.sources


@dataclass(frozen=True)
class InputSettings:
    """How items become one model's examples."""

    features: FeatureSet
    audio: AudioSettings
    augment: tuple[str, ...] = ()
    per_speaker: bool = False
