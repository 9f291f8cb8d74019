"""EmoTale (Hjuler et al. 2025), Danish and English. `DK_004_A_5`: language, speaker, emotion, sentence."""

from pathlib import Path
from typing import ClassVar

from emotune.corpora.corpus import Corpus
from emotune.corpora.discovery import find_files, find_named
from emotune.corpora.item import Item
from emotune.corpora.manifest import read_manifest
from emotune.corpora.numbers import dimension
from emotune.corpora.speaker_table import with_speaker_table
from emotune.corpora.votes import with_votes
from emotune.errors import UserError

EMOTIONS = {"A": "anger", "B": "boredom", "H": "happy", "N": "neutral", "S": "sad"}
ANNOTATIONS, SPEAKER_TABLE = "annotations.csv", "speaker_info.csv"


class EmoTale(Corpus, frozen=True):
    perceived: bool = False
    """The labels are the three raters' votes, and not the emotion that was enacted."""

    file_names: ClassVar[str] = r"^(?:DK|EN)_(\d{3})_[ABHNS]_\d$"
    tables: ClassVar[tuple[str, ...]] = (ANNOTATIONS, SPEAKER_TABLE)

    def read(self, root: Path) -> list[Item]:
        # The tables lie beside the folder of recordings.
        beside = [root.parent / name for name in self.tables]
        tables = {path.name.lower(): path for path in (*beside, *find_files(root, {".csv"})[::-1]) if path.is_file()}
        if self.perceived and ANNOTATIONS not in tables:
            raise UserError(f"data.perceived=true needs EmoTale's {ANNOTATIONS}. Put it in {root}.")
        votes = self._votes(tables[ANNOTATIONS]) if ANNOTATIONS in tables else {}
        items = [
            Item(
                EMOTIONS[name[3].upper()],
                path,
                speaker=name[2],
                columns=(("language", name[1].upper()), ("sentence", name[4])),
                votes=votes.get(path.stem.upper(), ()),
            )
            for path, name in find_named(root, r"(DK|EN)_(\d{3})_([ABHNS])_(\d)", "DK_004_A_5.wav")
        ]
        return with_speaker_table(items, tables[SPEAKER_TABLE]) if SPEAKER_TABLE in tables else items

    def _votes(self, table: Path) -> dict[str, tuple[Item, ...]]:
        """By the recording's stem. The columns run from a1_A, a1_V, a1_D and a1_cat to a3_cat."""
        return {
            Path(row.text or "").stem.upper(): tuple(
                vote.having(
                    label=EMOTIONS.get(vote.label, vote.label) * self.perceived,
                    columns=tuple((dimension(name) or name, cell) for name, cell in vote.columns),
                )
                for vote in row.votes
            )
            for row in with_votes(read_manifest(table, {"text": "file"}, ["text"]), None, "cat", str.upper)
        }
