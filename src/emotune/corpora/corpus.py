"""What a corpus recipe provides."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from emotune.corpora.download import Source, download
from emotune.corpora.item import Item
from emotune.corpora.labels import NON_STRESS, STRESS, Spelling, as_written, canonical
from emotune.corpora.patterns import with_pattern
from emotune.corpora.rating_columns import evident_targets, label_column, label_steps, look_like_ratings
from emotune.corpora.relabelling import parse_renames, renamed, with_slips_marked
from emotune.corpora.speaker_table import with_speaker_table
from emotune.corpora.votes import Raters, with_majorities, with_votes
from emotune.errors import UserError
from emotune.settings import Settings

PAPER_CLASSES = {"anger", "fear", "sad", "happy"}


class Corpus(Settings, frozen=True, kw_only=True):
    name: str
    path: str | None = None
    sources: tuple[Source, ...] = ()
    labels: dict[Any, Any] | str | None = None
    """A new name for each of these labels, or null to drop it."""
    speakers: str | None = None
    """A table with a row for each speaker, whose columns are added to that speaker's items."""

    synthetic: ClassVar[bool] = False
    may_lack_audio: ClassVar[bool] = False
    has_own_speakers: ClassVar[bool] = True
    """Its speaker 03 is not another corpus's 03. A user's tables and folders may well hold the same people."""
    usual_scenario: ClassVar[str | None] = None
    """`1` for a corpus that the paper's first scenario suits, `words` for spoken words."""
    file_names: ClassVar[str | None] = None
    """A `speaker_pattern` that only this corpus's recordings match, by which `emotune train PATH` knows it."""
    tables: ClassVar[tuple[str, ...]] = ()
    """Those that come with it. A corpus of text is known by them, and by the first one's `first_line`."""
    first_line: ClassVar[str] = ""

    def load(self, cache_dir: Path, words: bool = False) -> list[Item]:
        root = self.locate(cache_dir)
        spelling = as_written if words else canonical
        items = self.with_patterns(self.read_words(root) if words else self.read(root), root, spelling)
        items = self.gathered(items, spelling)
        if self.speakers is not None:
            items = with_speaker_table(items, self.companion("speakers", root))
        if renames := parse_renames(self.labels, spelling):
            items = renamed(items, renames)
        return with_majorities(items if words or self.usual_scenario else with_slips_marked(items, renames.values()))

    def default_scenario(self, items: Sequence[Item], *, by_name: bool) -> str:
        """For a user who names none. Only a corpus chosen as `data=NAME` is cut down to the paper's four classes."""
        if self.usual_scenario == "words":
            return "words"
        if self.usual_scenario == "1" and by_name and {item.label for item in items} >= PAPER_CLASSES:
            return "1"
        labels = {item.label for item in items if item.label and not item.problem}
        has_classes = bool(labels) or any(item.stress is not None for item in items)
        column = label_column(items)
        if (column or not has_classes) and (targets := evident_targets(items)) and (targets == [column] or not column):
            return "ratings"
        if look_like_ratings(steps := label_steps(items)):
            raise UserError(
                f"The column {column} holds {len(steps)} different whole numbers, which look like ratings. Pass "
                "scenario=ratings to predict a number, or scenario=emotion if each number is a class."
            )
        return "stress" if has_classes and labels <= {STRESS, NON_STRESS} else "emotion"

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

    def with_patterns(self, items: list[Item], root: Path, spelling: Spelling) -> list[Item]:
        """A recipe reads its file names itself."""
        return items

    def gathered(self, items: list[Item], spelling: Spelling) -> list[Item]:
        """With their raters' votes. A recipe gives these itself."""
        return items

    def companion(self, key: str, root: Path) -> Path:
        """The file or folder that a setting names, from the working folder or else from the data's."""
        name = Path(getattr(self, key)).expanduser()
        for path in (name, (root if root.is_dir() else root.parent) / name):
            if path.exists():
                return path.absolute()
        raise UserError(f"{name} does not exist. Check data.{key}.")


class OwnCorpus(Corpus, frozen=True, kw_only=True):
    """A user's data, whose labels and speakers may be in the recordings' names."""

    speaker_pattern: str | None = None
    label_pattern: str | None = None

    has_own_speakers: ClassVar[bool] = False

    def read(self, root: Path, spelling: Spelling = canonical) -> list[Item]:
        raise NotImplementedError

    def read_words(self, root: Path) -> list[Item]:
        return self.read(root, as_written)

    def folder(self, root: Path) -> Path:
        """The one that the recordings' paths start from."""
        return root

    def with_patterns(self, items: list[Item], root: Path, spelling: Spelling) -> list[Item]:
        if self.label_pattern:
            items = with_pattern(items, "label", self.label_pattern, self.folder(root), spelling)
        if self.speaker_pattern:
            items = with_pattern(items, "speaker", self.speaker_pattern, self.folder(root))
        return items


class TableCorpus(OwnCorpus, frozen=True, kw_only=True):
    """A user's data whose labels are in the columns of a table."""

    columns: dict[str, str | int | None] = {}  # noqa: RUF012 - a Struct copies its defaults
    """The table's own name for a field, where it differs."""
    raters: Raters = None

    def gathered(self, items: list[Item], spelling: Spelling) -> list[Item]:
        return with_votes(items, self.raters, str(self.columns.get("label") or ""), spelling)
