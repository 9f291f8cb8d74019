"""The paper's cleaning: punctuation, numbers and extra space go; stop words stay."""

import unicodedata

import regex

_APOSTROPHES = regex.compile(r"['’‘ʼ`\x92\u00ad\u200c\u200d\ufe00-\ufe0f]")
# Scripts written without spaces give a word for each character, so their bigrams are pairs of characters.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_ANY_WORD = rf"[[{_UNSPACED}]&&\p{{L}}]\p{{M}}*|(?:[\p{{L}}--[{_UNSPACED}]]\p{{M}}*)+|\p{{Emoji_Presentation}}"
# The space and the plain ASCII word change no match. They spare most words the Unicode tables, which halves the time.
_WORD = regex.compile(rf" ?([a-z]++(?![^\x00-\x7f])|{_ANY_WORD})", regex.VERSION1)


def words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", _APOSTROPHES.sub("", text)).casefold())
