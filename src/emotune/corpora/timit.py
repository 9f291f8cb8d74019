"""TIMIT (Garofolo et al. 1993), full or sample, cut into words by its `.wrd` alignments."""

from collections import Counter
from pathlib import Path
from typing import ClassVar

from emotune.corpora.corpus import Corpus
from emotune.corpora.discovery import find_files
from emotune.corpora.item import PARTS, Item
from emotune.errors import UserError
from emotune.settings import Count

ALIGNMENT_RATE = 16_000


class Timit(Corpus, frozen=True):
    min_count: Count = 250

    usual_scenario: ClassVar[str] = "words"
    file_names: ClassVar[str] = r"(?i)(?:^|[/-])([fm][a-z]{3}\d)/s[aix]\d+\.[^/]+$"

    def read(self, root: Path) -> list[Item]:
        recordings = {_sentence(path): path for path in reversed(find_files(root))}
        alignments = {_sentence(path): path for path in reversed(find_files(root, {".wrd"}))}
        words = [
            word for sentence in sorted(alignments) for word in _words(alignments[sentence], recordings.get(sentence))
        ]
        if not words:
            raise UserError(f"{root} has no .wrd files. Point data.path at TIMIT's folder.")
        counts = Counter(word.label for word in words)
        if sum(count >= self.min_count for count in counts.values()) < 2:
            commonest = ", ".join(f"{word} {count}" for word, count in counts.most_common(30))
            raise UserError(
                f"Fewer than two words occur {self.min_count} times. Lower data.min_count. The commonest: {commonest}."
            )
        return [word for word in words if counts[word.label] >= self.min_count]


def _sentence(path: Path) -> tuple[str, str]:
    return path.parent.name.lower(), path.name.lower().partition(".")[0]


def _words(alignment: Path, recording: Path | None) -> list[Item]:
    speaker = alignment.parent.name.lower().rpartition("-")[2]
    sentence = Item(
        path=recording or alignment.with_suffix(".wav"),
        speaker=speaker,
        sex={"f": "female", "m": "male"}.get(speaker[:1]),
        split=PARTS.get(alignment.parent.parent.parent.name.lower()),
    )
    try:
        spans = [line.split() for line in alignment.read_text().splitlines() if line.strip()]
        return [
            sentence.having(label=word.lower(), start=int(start) / ALIGNMENT_RATE, end=int(end) / ALIGNMENT_RATE)
            for start, end, word in spans
            if int(end) > int(start)  # TIMIT marks a word that was swallowed whole with an empty span
        ]
    except ValueError:
        raise UserError(f"{alignment} is damaged: each line must be `start end word`. Restore it.") from None
