"""Berlin EmoDB (Burkhardt et al. 2005). `03a01Fa`: speaker, sentence, emotion, take."""

from pathlib import Path
from typing import ClassVar

from emotune.corpora.corpus import Corpus
from emotune.corpora.discovery import find_named
from emotune.corpora.item import Item

EMOTIONS = {"W": "anger", "L": "boredom", "E": "disgust", "A": "fear", "F": "happy", "T": "sad", "N": "neutral"}
WOMEN = {"08", "09", "13", "14", "16"}
SENTENCES = {
    "a01": "Der Lappen liegt auf dem Eisschrank.",
    "a02": "Das will sie am Mittwoch abgeben.",
    "a04": "Heute abend könnte ich es ihm sagen.",
    "a05": "Das schwarze Stück Papier befindet sich da oben neben dem Holzstück.",
    "a07": "In sieben Stunden wird es soweit sein.",
    "b01": "Was sind denn das für Tüten, die da unter dem Tisch stehen?",
    "b02": "Sie haben es gerade hochgetragen und jetzt gehen sie wieder runter.",
    "b03": "An den Wochenenden bin ich jetzt immer nach Hause gefahren und habe Agnes besucht.",
    "b09": "Ich will das eben wegbringen und dann mit Karl was trinken gehen.",
    "b10": "Die wird auf dem Platz sein, wo wir sie immer hinlegen.",
}


class EmoDB(Corpus, frozen=True):
    usual_scenario: ClassVar[str] = "1"
    file_names: ClassVar[str] = r"^(03|08|09|1[0-6])[ab]\d\d[WLEAFTN][a-z]$"

    def read(self, root: Path) -> list[Item]:
        return [
            Item(
                EMOTIONS[name[3].upper()],
                path,
                text=SENTENCES.get(name[2].lower()),
                speaker=name[1],
                sex="female" if name[1] in WOMEN else "male",
                columns=(("sentence", name[2].lower()),),
            )
            for path, name in find_named(root, r"(\d\d)([ab]\d\d)([WLEAFTN])[a-z]", "03a01Fa.wav")
        ]
