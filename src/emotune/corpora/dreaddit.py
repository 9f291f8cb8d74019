"""Dreaddit (Turcan and McKeown 2019): parts of Reddit posts, labelled for stress by people."""

from pathlib import Path
from typing import ClassVar

from emotune.corpora.corpus import Corpus
from emotune.corpora.discovery import find_table
from emotune.corpora.item import Item
from emotune.corpora.labels import NON_STRESS, STRESS
from emotune.corpora.manifest import read_manifest


class Dreaddit(Corpus, frozen=True):
    may_lack_audio: ClassVar[bool] = True
    tables: ClassVar[tuple[str, ...]] = ("dreaddit-train.csv", "dreaddit-test.csv")

    def read(self, root: Path) -> list[Item]:
        return [
            item.having(label=STRESS if item.stress else NON_STRESS, split=part)
            for part in ("train", "test")
            for item in read_manifest(find_table(root, f"dreaddit-{part}.csv"), {"stress": "label", "label": None})
        ]
