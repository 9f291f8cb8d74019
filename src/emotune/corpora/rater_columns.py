"""Telling from a table's header which columns belong to raters."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from emotune.corpora.numbers import dimension, names_a_rating
from emotune.corpora.tables import column_key

RaterColumns = dict[str, dict[str, str]]
"""For each thing that was judged, each rater's column. What is judged has no name in `rater1, rater2`."""

_RATER = r"rater|annotator|annot|coder|judge|listener|labell?er|worker|evaluator|reviewer|observer|expert|voter"
_INITIAL = r"[arj]\d+"
_NUMBERED = rf"(?:{_RATER}|ann|vote)[\W_]*\d+|(?:{_RATER})[\W_]+[a-z](?![a-z])|(?<![a-z]){_INITIAL}"
_LABEL = r"|cat|category|class|emo|emotion|label|vote|answer|response|annotation"


def names_the_rater(name: str) -> bool:
    return bool(re.fullmatch(rf"(?:{_RATER})[\W_]*(?:id|name|code|no|nr|number)?", column_key(name)))


def is_initial(rater: str) -> bool:
    return bool(re.fullmatch(_INITIAL, rater))


def names_the_label(judged: str) -> bool:
    return bool(re.fullmatch(_LABEL, column_key(judged)))


def rater_columns(names: Iterable[str], raters: Sequence[str] | None = None) -> RaterColumns:
    """Such as `a1_valence`, `Rater 2` or `arousal_3`. Raters who go by their own names must be given."""
    patterns = [_NUMBERED, r"\d+"]
    if raters is not None:
        patterns = [rf"(?<![^\W_]){re.escape(rater)}(?![^\W_])" for rater in sorted(raters, key=len, reverse=True)]
    found: RaterColumns = defaultdict(dict)
    spellings: dict[str, str] = {}
    for name in names:
        if match := next(filter(None, (re.search(pattern, name, re.IGNORECASE) for pattern in patterns)), None):
            judged = re.sub(r"^[\W_]+|[\W_]+$", "", name[: match.start()] + name[match.end() :])
            # A bare number may as well count features, as in mfcc_1.
            if raters is not None or not match[0].isdecimal() or _is_judged(judged):
                found[spellings.setdefault(column_key(judged), judged)][column_key(match[0])] = name
    return {judged: columns for judged, columns in found.items() if len(columns) > 1}


def _is_judged(name: str) -> bool:
    return bool(name) and (names_the_label(name) or names_a_rating(name) or bool(dimension(name)))
