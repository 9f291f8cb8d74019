"""TESS (Pichora-Fuller and Dupuis 2020). `OAF_back_angry`: speaker, word, emotion."""

from pathlib import Path
from typing import ClassVar

from emotune.corpora.corpus import Corpus
from emotune.corpora.discovery import find_named
from emotune.corpora.item import Item
from emotune.corpora.labels import canonical


class Tess(Corpus, frozen=True):
    usual_scenario: ClassVar[str] = "1"
    file_names: ClassVar[str] = r"^([OY])AF?_[a-z]+_(?:angry|disgust|fear|happy|neutral|sad|ps)$"

    def read(self, root: Path) -> list[Item]:
        # The first letter alone tells the speaker: a mistyped prefix must not become a third one.
        pattern = r"([OY])[A-Z]{0,3}_([A-Z]+)_(angry|disgust|fear|happy|neutral|sad|ps)"
        return [
            Item(
                "surprise" if name[3].lower() == "ps" else canonical(name[3]),
                path,
                text=f"Say the word {name[2].lower()}.",
                speaker=f"{name[1].upper()}AF",
                sex="female",
            )
            for path, name in find_named(root, pattern, "OAF_back_angry.wav")
        ]
