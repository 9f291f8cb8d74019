"""GoEmotions (Demszky et al. 2020): comments with one or more of 28 labels, given by number."""

from pathlib import Path
from typing import ClassVar

from emotune.corpora.corpus import Corpus
from emotune.corpora.discovery import find_table
from emotune.corpora.item import PARTS, Item, Part
from emotune.corpora.labels import canonical
from emotune.corpora.tables import read_table

_NAMES = """admiration amusement anger annoyance approval caring confusion curiosity desire disappointment disapproval
disgust embarrassment excitement fear gratitude grief joy love nervousness optimism pride realization relief remorse
sadness surprise neutral"""
EMOTIONS = {str(number): canonical(name) for number, name in enumerate(_NAMES.split())}
COLUMNS = ("text", "labels", "id")


class GoEmotions(Corpus, frozen=True):
    may_lack_audio: ClassVar[bool] = True
    usual_scenario: ClassVar[str] = "1"
    tables: ClassVar[tuple[str, ...]] = ("train.tsv", "dev.tsv", "test.tsv")
    first_line: ClassVar[str] = r"^[^\t]+\t\d+(,\d+)*\t[a-z\d]{7}\s*$"

    def read(self, root: Path) -> list[Item]:
        items = []
        for part in ("train", "dev", "test"):
            table = read_table(find_table(root, f"{part}.tsv"), names=COLUMNS)
            items += [_item(row, place, PARTS[part]) for place, row in zip(table.places, table.rows, strict=True)]
        return items


def _item(row: list[str], place: str, part: Part) -> Item:
    text, numbers, name = row
    label, *others = labels = [EMOTIONS.get(number.strip(), "") for number in numbers.split(",")]
    item = Item(label, text=text, other_labels=tuple(others), split=part, row=place, columns=(("id", name),))
    return item if all(labels) else item.failing(f"its labels read {numbers!r}. They must be 0 to 27.")
