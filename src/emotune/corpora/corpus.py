"""What a corpus recipe provides."""

from pathlib import Path
from typing import ClassVar

from emotune.corpora.download import Source, download
from emotune.corpora.item import Item
from emotune.errors import UserError
from emotune.settings import Settings


class Corpus(Settings, frozen=True, kw_only=True):
    name: str
    path: str | None = None
    sources: tuple[Source, ...] = ()

    synthetic: ClassVar[bool] = False
    may_lack_audio: ClassVar[bool] = False
    has_own_speakers: ClassVar[bool] = True
    """Its speaker 03 is not another corpus's 03. A user's tables and folders may well hold the same people."""

    def load(self, cache_dir: Path, words: bool = False) -> list[Item]:
        root = self.locate(cache_dir)
        return self.read_words(root) if words else self.read(root)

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
