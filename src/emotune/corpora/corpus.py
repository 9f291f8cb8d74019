"""What a corpus recipe provides."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from emotune.corpora.download import Source, download
from emotune.corpora.item import Item
from emotune.corpora.labels import NON_STRESS, STRESS
from emotune.errors import UserError
from emotune.settings import Settings

PAPER_CLASSES = {"anger", "fear", "sad", "happy"}


class Corpus(Settings, frozen=True, kw_only=True):
    name: str
    path: str | None = None
    sources: tuple[Source, ...] = ()

    synthetic: ClassVar[bool] = False
    may_lack_audio: ClassVar[bool] = False
    has_own_speakers: ClassVar[bool] = True
    """Its speaker 03 is not another corpus's 03. A user's tables and folders may well hold the same people."""
    usual_scenario: ClassVar[str | None] = None
    """`1` for a corpus that the paper's first scenario suits, `words` for spoken words."""

    def load(self, cache_dir: Path, words: bool = False) -> list[Item]:
        root = self.locate(cache_dir)
        return self.read_words(root) if words else self.read(root)

    def default_scenario(self, items: Sequence[Item], *, by_name: bool) -> str:
        """For a user who names none. Only a corpus chosen as `data=NAME` is cut down to the paper's four classes."""
        if self.usual_scenario == "words":
            return "words"
        if self.usual_scenario == "1" and by_name and {item.label for item in items} >= PAPER_CLASSES:
            return "1"
        labels = {item.label for item in items if item.label and not item.problem}
        has_stress = bool(labels) or any(item.stress is not None for item in items)
        return "stress" if has_stress and labels <= {STRESS, NON_STRESS} else "emotion"

    def read(self, root: Path) -> list[Item]:
        raise NotImplementedError

    def read_words(self, root: Path) -> list[Item]:
        """The items of `scenario=words`. A corpus with word times cuts its sentences here."""
        return self.read(root)

    def locate(self, cache_dir: Path) -> Path:
        if self.path is not None:
            root = Path(self.path).expanduser().absolute()
            if not root.exists():
                raise UserError(f"{root} does not exist. Check the path given for {self.name} (data.path).")
            return root
        if not self.sources:
            raise UserError(f"{self.name} has no download. Pass your copy as data.path=PATH.")
        return download(self.sources, cache_dir)
