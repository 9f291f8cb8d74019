"""RAVDESS speech (Livingstone and Russo 2018). Fields 3, 4, 5 and 7: emotion, intensity, sentence, actor."""

from pathlib import Path
from typing import ClassVar

from emotune.corpora.corpus import Corpus
from emotune.corpora.discovery import find_named
from emotune.corpora.item import Item

EMOTIONS = ("neutral", "calm", "happy", "sad", "anger", "fear", "disgust", "surprise")
SENTENCES = ("Kids are talking by the door.", "Dogs are sitting by the door.")


class Ravdess(Corpus, frozen=True):
    usual_scenario: ClassVar[str] = "1"
    file_names: ClassVar[str] = r"^0[1-3]-0[12]-0[1-8]-0\d-0[12]-0\d-(\d\d)$"

    def read(self, root: Path) -> list[Item]:
        # 03-01 is audio-only speech; the full release repeats each take as video, and adds song.
        names = find_named(root, r"03-01-0([1-8])-0(\d)-0([12])-0\d-(\d\d)", "03-01-05-01-02-01-12.wav")
        return [
            Item(
                EMOTIONS[int(name[1]) - 1],
                path,
                text=SENTENCES[int(name[3]) - 1],
                speaker=name[4],
                sex="male" if int(name[4]) % 2 else "female",
                columns=(("intensity", "normal" if name[2] == "1" else "strong"), ("sentence", name[3])),
            )
            for path, name in names
        ]
