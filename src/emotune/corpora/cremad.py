"""CREMA-D (Cao et al. 2014). `1001_DFA_ANG_XX`: actor, sentence, emotion, level."""

from pathlib import Path
from typing import ClassVar

from emotune.corpora.corpus import Corpus
from emotune.corpora.discovery import find_named
from emotune.corpora.item import Item

EMOTIONS = {"ANG": "anger", "DIS": "disgust", "FEA": "fear", "HAP": "happy", "NEU": "neutral", "SAD": "sad"}


class CremaD(Corpus, frozen=True):
    usual_scenario: ClassVar[str] = "1"

    def read(self, root: Path) -> list[Item]:
        names = list(find_named(root, rf"(\d{{4}})_[A-Z]{{3}}_({'|'.join(EMOTIONS)})_\w+", "1001_DFA_ANG_XX.wav"))
        # The release holds every take twice, as WAV and as MP3.
        names.sort(key=lambda found: found[0].suffix.lower() == ".wav")
        takes = {path.stem.upper(): Item(EMOTIONS[name[2].upper()], path, speaker=name[1]) for path, name in names}
        return [takes[take] for take in sorted(takes)]
