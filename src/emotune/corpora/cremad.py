"""CREMA-D (Cao et al. 2014). `1001_DFA_ANG_XX`: actor, sentence, emotion, level."""

from pathlib import Path
from typing import ClassVar

from emotune.corpora.corpus import Corpus
from emotune.corpora.discovery import find_named
from emotune.corpora.item import Item

EMOTIONS = {"ANG": "anger", "DIS": "disgust", "FEA": "fear", "HAP": "happy", "NEU": "neutral", "SAD": "sad"}
_TWO_LABELS = "the release has this recording under two labels."
KNOWN_FAULTS = {
    **dict.fromkeys(["1006_TIE_HAP_XX", "1006_TIE_NEU_XX"], _TWO_LABELS),
    **dict.fromkeys(["1013_WSI_DIS_XX", "1013_WSI_SAD_XX"], _TWO_LABELS),
    **dict.fromkeys(["1017_IWW_ANG_XX", "1017_IWW_FEA_XX"], _TWO_LABELS),
    "1076_MTI_SAD_XX": "it is silent in the release.",
}


class CremaD(Corpus, frozen=True):
    usual_scenario: ClassVar[str] = "1"
    file_names: ClassVar[str] = r"^(1\d{3})_[A-Z]{3}_(?:ANG|DIS|FEA|HAP|NEU|SAD)_\w+$"

    def read(self, root: Path) -> list[Item]:
        pattern = rf"(\d{{4}})_([A-Z]{{3}})_({'|'.join(EMOTIONS)})_(\w+)"
        # The release holds every take as WAV, as MP3 and as video.
        names = sorted(find_named(root, pattern, "1001_DFA_ANG_XX.wav"), key=lambda found: _rank(found[0]))
        takes = {
            path.stem.upper(): Item(
                EMOTIONS[name[3].upper()],
                path,
                speaker=name[1],
                problem=KNOWN_FAULTS.get(path.stem.upper()),
                is_known_bad=path.stem.upper() in KNOWN_FAULTS,
                columns=(("sentence", name[2].upper()), ("level", name[4].upper())),
            )
            for path, name in names
        }
        return [takes[take] for take in sorted(takes)]


def _rank(path: Path) -> int:
    return {".flv": 0, ".wav": 2}.get(path.suffix.lower(), 1)
