"""SAVEE (Jackson and Haq). `DC/a01` or `DC_a01`: speaker, emotion, sentence."""

from pathlib import Path
from typing import ClassVar

from emotune.corpora.corpus import Corpus
from emotune.corpora.discovery import find_named
from emotune.corpora.item import Item

EMOTIONS = {"a": "anger", "d": "disgust", "f": "fear", "h": "happy", "n": "neutral", "sa": "sad", "su": "surprise"}


class Savee(Corpus, frozen=True):
    usual_scenario: ClassVar[str] = "1"
    file_names: ClassVar[str] = r"(?:^|/)(DC|JE|JK|KL)[/_](?:[adfhn]|sa|su)\d\d\.\w+$"

    def read(self, root: Path) -> list[Item]:
        return [
            Item(EMOTIONS[name[2].lower()], path, speaker=name[1].upper(), sex="male")
            for path, name in find_named(root, rf"(DC|JE|JK|KL)[/_]({'|'.join(EMOTIONS)})\d\d", "DC/a01.wav")
        ]
