"""EmoTale (Hjuler et al. 2025), Danish and English. `DK_004_A_5`: language, speaker, emotion, sentence."""

from pathlib import Path
from typing import ClassVar

from emotune.corpora.corpus import Corpus
from emotune.corpora.discovery import find_files, find_named
from emotune.corpora.item import Item
from emotune.corpora.speaker_table import with_speaker_table

EMOTIONS = {"A": "anger", "B": "boredom", "H": "happy", "N": "neutral", "S": "sad"}
SPEAKER_TABLE = "speaker_info.csv"


class EmoTale(Corpus, frozen=True):
    file_names: ClassVar[str] = r"^(?:DK|EN)_(\d{3})_[ABHNS]_\d$"
    tables: ClassVar[tuple[str, ...]] = ("annotations.csv", SPEAKER_TABLE)

    def read(self, root: Path) -> list[Item]:
        items = [
            Item(
                EMOTIONS[name[3].upper()],
                path,
                speaker=name[2],
                columns=(("language", name[1].upper()), ("sentence", name[4])),
            )
            for path, name in find_named(root, r"(DK|EN)_(\d{3})_([ABHNS])_(\d)", "DK_004_A_5.wav")
        ]
        # The table of sexes and ages lies beside the folder of recordings.
        for table in (*find_files(root, {".csv"}), root.parent / SPEAKER_TABLE):
            if table.name.lower() == SPEAKER_TABLE and table.is_file():
                return with_speaker_table(items, table)
        return items
