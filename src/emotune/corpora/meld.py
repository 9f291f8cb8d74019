"""The text of MELD (Poria et al. 2019): lines of TV dialogue. Its official parts share speakers."""

from pathlib import Path
from typing import ClassVar

from emotune.corpora.corpus import Corpus
from emotune.corpora.discovery import find_table
from emotune.corpora.item import PARTS, Item
from emotune.corpora.manifest import read_manifest


class Meld(Corpus, frozen=True):
    may_lack_audio: ClassVar[bool] = True
    usual_scenario: ClassVar[str] = "1"
    tables: ClassVar[tuple[str, ...]] = ("train_sent_emo.csv", "dev_sent_emo.csv", "test_sent_emo.csv")

    def read(self, root: Path) -> list[Item]:
        return [
            item.having(split=PARTS[part])
            for part in ("train", "dev", "test")
            for item in read_manifest(
                find_table(root, f"{part}_sent_emo.csv"), {"text": "Utterance", "label": "Emotion"}
            )
        ]
