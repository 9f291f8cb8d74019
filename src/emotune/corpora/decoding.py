"""A table's bytes as text: the right text, or a refusal."""

import math
from pathlib import Path

import regex
from charset_normalizer import from_bytes

from emotune.errors import UserError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# Nearly any bytes are valid Windows-1252, so text read that way must also look like a Western language.
UTF_8_MISREAD = regex.compile(r"[ÂÃ][^\x00-\x7f\xc0-\xff]|â€|[â-ï][^\x00-\x7f\xc0-\xff\xa0…»«“”’]{2}|ï»¿|ðŸ")
_LETTER, _SIGN = r"[\p{L}--[\x00-\x7fªºµ]]", r"[\xa1-\xbf\xd7\xf7ƒ\u02c6\u02dc†‡‰--[«»¡¿\xb4·\xad]]"
OTHER_SCRIPT = regex.compile(
    rf"""{_LETTER}{{3}} | (?<![A-Za-z])(?!þ){_LETTER}{{2}}(?![A-Za-z])      # Cyrillic, Greek, Arabic, Hebrew
    | (?<!\w)(?![àáåèéíóôöøÀÁÅÈÉÍÓÔÖØ]){_LETTER}(?!\w)
    | {_LETTER}{_SIGN}(?<![®©°²³]) | {_SIGN}{_LETTER} | [ÄÅ][^\x00-\x7f\xc0-\xff]\p{{Ll}}  # Chinese, Japanese, Korean
    | (?<![A-Za-z\d])(?:{_SIGN}{{2}} | {_LETTER}[\xa1-\xba\xbc-\xbf\xd7\xf7])
    | (?<![A-Za-z\d])[«»¡¿\xb4·](?:{_SIGN} | {_LETTER}(?![\w?!»«]))
    | \u201a[^\x00-\x7f]
    | \p{{Ll}}{_SIGN}\p{{Ll}} | \p{{Ll}}[¹¿] | ì\p{{Ll}}                    # Central European
    | \p{{Ll}}[\p{{Lu}}--\x00-\x7f] | \p{{Ll}}[\u201a„”]\p{{Ll}}           # Mac Roman, DOS
    """,
    regex.VERBOSE | regex.V1,
)
ODD_SHARE = 0.05
"""Of the words that are not ASCII. Long Western texts have the odd emoticon."""


def decode(path: Path) -> str:
    # The library's own ranking misreads short UTF-8 tables, so the order of ENCODINGS decides.
    readings = from_bytes(path.read_bytes(), cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    reading = min(readings, key=lambda reading: ENCODINGS.index(reading.encoding), default=None)
    text = str(reading or "")
    odd = _odd_word(text) if reading and reading.encoding == "cp1252" else None
    if reading is None or odd or "\0" in text[:8]:  # UTF-16 without its mark is valid UTF-8
        place = f" (see line {len(text[: text.index(odd) + 1].splitlines())})" if odd else ""
        raise UserError(
            f"{path} is not in UTF-8, UTF-16 or Windows-1252, or mixes them{place}. "
            'Save it as UTF-8, which Excel calls "CSV UTF-8", or as xlsx.'
        )
    return text


def _odd_word(text: str) -> str | None:
    if misread := UTF_8_MISREAD.search(text):
        return misread[0]
    words = {word for word in regex.findall(r"[^\x00-\x20,;|/_]+", text) if not word.isascii()}
    is_icelandic = any(letter in text for letter in "áíóú")  # without these, ý, þ and ð are misread Turkish
    odd = [word for word in words if OTHER_SCRIPT.search(word) or (not is_icelandic and {*word} & {*"ýþð"})]
    return min(odd) if len(odd) > ODD_SHARE * len(words) else None
