"""Searches a reply for a pattern as a person would, in its normalised form."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice

from engine.comparison.normalization import (
    EMPHASIS_MARKS,
    FORM,
    LINES,
    LINES_WITH_MARKS,
    MARKUP,
    PERCENT,
    Rules,
    Span,
    compose,
    has_words,
    normalize,
    original_spans,
    plain_character,
)
from engine.patterns import unicode
from engine.patterns.syntax import Token, escape, members, tokens

_ANY_WORDS = re.compile(r"\\[wdS]|\\p\{?[LN]|\\p\{[A-Z][a-z]{2}|\[:(?:al|word|digit|upper|lower)")
_CODE_POINTS = re.compile(r"\\x|\\[0-7]|\[:\^?(?:ascii|print|graph):\]|[ !]-~")


def find(pattern: str, text: str, *, exact: bool, ignore_case: bool, most: int) -> Iterator[Span]:
    """Yield the matches as spans of the original text, up to `most` for each normalized form."""
    tried = set()
    for rules, wanted in (((), pattern),) if exact else _comparisons(pattern):
        seen = normalize(text, rules)
        if (seen, wanted) not in tried:
            tried.add((seen, wanted))
            spans = islice(unicode.find(wanted, seen, ignore_case=ignore_case), most)
            yield from original_spans(text, rules, spans)


def names_words(pattern: str) -> bool:
    """Say whether a pattern matches more than punctuation, spaces and anchors."""
    return any(map(_matches_words, tokens(pattern)))


@lru_cache(maxsize=256)
def _comparisons(pattern: str) -> tuple[tuple[Rules, str], ...]:
    parts = list(tokens(compose(pattern)))
    if not any(map(_matches_words, parts)):
        return (((), pattern),)
    as_typed = ((FORM,), compose(pattern))
    if any(map(_tells_characters_apart, parts)):
        by_number = _CODE_POINTS.search(pattern)
        return (((), pattern), as_typed) if by_number else (as_typed,)
    # Without a word of its own, a pattern such as \w—\w is about that very dash.
    spells_words = any(part.kind == "literal" and has_words(part.text) for part in parts)
    texts = ["", *(part.text for part in parts), ""]
    plain = "".join(
        _plain(part, texts[index], texts[index + 2], spells_words)
        for index, part in enumerate(parts)
    )
    ways = as_typed, (LINES_WITH_MARKS, plain), (LINES, plain)
    # A pattern such as ^Hi[^<]+$ or ^\w+$ rules markup out, so it must see it.
    if not spells_words or any(part.kind == "set" and part.text[:2] == "[^" for part in parts):
        return ways
    return *ways, ((MARKUP, *LINES, PERCENT), plain)


def _matches_words(token: Token) -> bool:
    if token.kind != "set":
        return token.kind == "literal" and has_words(token.text)
    negated, listed = members(token)
    if negated or token.text == ".":
        return True
    return any(has_words(each) if len(each) == 1 else _ANY_WORDS.match(each) for each in listed)


def _tells_characters_apart(token: Token) -> bool:
    """Say whether normalizing would hide what the set rules out, as in `^[^*]+$`."""
    if token.kind != "set":
        return False
    negated, listed = members(token)
    if token.text.startswith("[") and _CODE_POINTS.search(token.text):
        return True
    named = chain.from_iterable(each.removeprefix("\\") for each in listed)
    return negated and any(c in EMPHASIS_MARKS or plain_character(c) != c for c in named)


def _plain(token: Token, before: str, after: str, spells_words: bool) -> str:
    if token.kind != "literal":
        return token.source
    text = plain_character(token.text) if spells_words else token.text
    is_between_words = " " not in (before, after) and before != "^" and after[:1] not in ("$", "{")
    if text == " " and is_between_words:
        return r"(?:[ \t\r\n]+)"
    return escape(text) if len(text) == 1 else f"(?:{escape(text)})"
