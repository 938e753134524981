"""Cuts text into passages and search terms, with no knowledge of which language it is in."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

PASSAGE_CHARACTERS = 1000
_STEM = 4

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: words here are not (or not only) set off by
# spaces, so pairs of characters stand in for them.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0003ffff"
)
# People often leave out accents, and the vowel points of Hebrew and Arabic.
_OPTIONAL_MARKS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f]")
_BREAKS = (("\n#",), ("\n\n",), ("\n", ". ", "? ", "! ", "\u3002", "\u0964"), (" ",))


def passages_of(text: str) -> Iterator[str]:
    """Cut a text into short passages, each at a heading, paragraph, sentence or word."""
    start = 0
    while start < len(text):
        end = start + PASSAGE_CHARACTERS
        if end < len(text):
            end = _last_break(text, start + PASSAGE_CHARACTERS // 4, end)
        if passage := text[start:end].strip():
            yield passage
        start = end


def _last_break(text: str, earliest: int, latest: int) -> int:
    for marks in _BREAKS:
        place = max(text.rfind(mark, earliest, latest) for mark in marks)
        if place >= 0:
            return place + 1
    return latest


@cache
def _word() -> re.Pattern[str]:
    # `\w` leaves out the vowel signs of Indic scripts, and would cut their words to pieces.
    signs = "".join(c for c in map(chr, range(0x900, 0xE00)) if unicodedata.category(c)[0] == "M")
    return re.compile(f"([{_UNSPACED}]+)|((?:[^\\W_{_UNSPACED}]|[{signs}])+)")


def terms_of(text: str, *, skip: frozenset[str] = frozenset()) -> list[str]:
    """List each word and its first letters, so that "refunds" finds "refunded"."""
    bare = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", text).casefold())
    terms: list[str] = []
    for run, word in _word().findall(unicodedata.normalize("NFC", bare)):
        if run:
            terms += run
            terms += (run[at : at + 2] for at in range(len(run) - 1))
        elif word not in skip:
            terms.append(word)
            if not word[-1].isdigit():
                terms.append(word.removesuffix("s")[:_STEM] + "*")
    return terms
