"""Free Spoken Digit Dataset (Jackson et al.). `7_theo_13`: digit, speaker, take."""

from pathlib import Path
from typing import ClassVar

from emotune.corpora.corpus import Corpus
from emotune.corpora.discovery import find_named
from emotune.corpora.item import Item

OFFICIAL_TEST_TAKES = 5


class Fsdd(Corpus, frozen=True):
    usual_scenario: ClassVar[str] = "words"
    file_names: ClassVar[str] = r"^\d_(george|jackson|lucas|nicolas|theo|yweweler)_\d+$"

    def read(self, root: Path) -> list[Item]:
        return [
            Item(
                name[1], path, speaker=name[2].lower(), split="test" if int(name[3]) < OFFICIAL_TEST_TAKES else "train"
            )
            for path, name in find_named(root, r"(\d)_([a-z]+)_(\d+)", "7_theo_13.wav")
        ]
