"""One key for each speaker, however a table spells the name."""

import re
from functools import lru_cache

from emotune.corpora.labels import plain

PLACEHOLDER = re.compile(r"[\W_]*(unknown|unk|unidentified|missing|n[/.]a|<na>|#n/a|\?)[\W_]*|-1|[-_.\s]*")
MAYBE_PLACEHOLDERS = frozenset({"na", "nan", "none", "null", "other"})
"""These may as well be initials or names, so each counts as a speaker."""


@lru_cache(maxsize=1 << 16)
def speaker_key(name: str) -> str | None:
    """`3`, `03` and `3.0` have one key, and so have `Spk 3` and `spk_03`. None for a way to write "unknown"."""
    # A spreadsheet turns the speaker 3 into 3.0, but 3.1 and 3.10 are two people.
    name = re.sub(r"(?<![^/])[+#]?(-?\d+)(?:[.,]0+)?$", r"\1", plain(name).casefold())
    corpus, _, own = name.partition("/")
    if PLACEHOLDER.fullmatch(name) or (corpus and own and PLACEHOLDER.fullmatch(own)):
        return None
    name = re.sub(r"\d+", lambda digits: "".join(str(int(digit)) for digit in digits[0]).lstrip("0") or "0", name)
    # A separator matters only between two numbers, as in 1_11 and 11_1.
    return re.sub(r"(?<=\d)[-_.,\s]+(?=\d)|([-_.,'’\s])", lambda gap: "" if gap[1] else "-", name) or None
