"""Everything that decides a run's result."""

from dataclasses import dataclass

from emotune.audio.preparation import AudioSettings
from emotune.corpora.corpus import Corpus
from emotune.evaluation.scenario import Scenario
from emotune.evaluation.splits import SplitSettings
from emotune.features.feature_set import FeatureSet
from emotune.models.model import Model
from emotune.text.transcriber import Transcriber
from emotune.training.job import BatchSettings, TrainerSettings
from emotune.training.optimizers import Optimizer


@dataclass(frozen=True)
class Recipe:
    seed: int
    corpora: tuple[Corpus, ...]
    test_corpus: Corpus | None
    skip_bad: bool
    scenario: Scenario
    split: SplitSettings
    audio: AudioSettings
    transcriber: Transcriber | None
    augment: tuple[str, ...]
    per_speaker: bool
    features: FeatureSet
    model: Model
    optimizer: Optimizer
    trainer: TrainerSettings
    batches: BatchSettings

    @property
    def branches(self) -> list[tuple[FeatureSet, Model]]:
        return self.model.branches(self.features)

    def reads(self, source: str) -> bool:
        return any(features.source == source for features, _ in self.branches)
