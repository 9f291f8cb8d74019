"""GoEmotions (Demszky et al. 2020): comments with one or more of 28 labels, given by number."""

from pathlib import Path
from typing import ClassVar

from emotune.corpora.corpus import Corpus
from emotune.corpora.discovery import find_table
from emotune.corpora.item import Item, Part
from emotune.corpora.labels import canonical
from emotune.corpora.manifest import PARTS
from emotune.corpora.tables import Row, read_table

_NAMES = """admiration amusement anger annoyance approval caring confusion curiosity desire disappointment disapproval
disgust embarrassment excitement fear gratitude grief joy love nervousness optimism pride realization relief remorse
sadness surprise neutral"""
EMOTIONS = {str(number): canonical(name) for number, name in enumerate(_NAMES.split())}
COLUMNS = ("text", "labels", "id")


class GoEmotions(Corpus, frozen=True):
    may_lack_audio: ClassVar[bool] = True
    usual_scenario: ClassVar[str] = "1"

    def read(self, root: Path) -> list[Item]:
        return [
            _item(row, place, PARTS[part])
            for part in ("train", "dev", "test")
            for place, row in read_table(find_table(root, f"{part}.tsv"), (), COLUMNS, names=COLUMNS)
        ]


def _item(row: Row, place: str, part: Part) -> Item:
    labels = [EMOTIONS.get(number.strip(), "") for number in row["labels"].split(",")]
    item = Item(labels[0], text=row["text"], other_labels=tuple(labels[1:]), split=part, row=place)
    return item if all(labels) else item.failing(f"its labels read {row['labels']!r}. They must be 0 to 27.")
