"""Reads numbers that are written in English words."""

import re
from collections.abc import Iterator
from decimal import Decimal

_UNDER_TWENTY = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: value for value, word in enumerate(_UNDER_TWENTY.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 2)
}
SCALES = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
}
_VALUE, _SCALE = "|".join(_VALUES), "|".join(SCALES)
_PHRASE = re.compile(
    rf"\b(?ai:(?:{_VALUE}|(?:half )?a(?= (?:{_SCALE})\b))\b"
    rf"(?:(?:,? | and |-)(?:{_VALUE}|{_SCALE}|point|a half)\b){{0,30}})\b"
)
# With these around it, "one" is a pronoun or an idiom, and states no amount.
_BEFORE_A_PRONOUN = re.compile(
    r"\b(?:no|any|some|every|each|the|this|that|which|another"
    r"|(?:an?|the|this|that|your|my) (?!is |was |of )\w+)[ -]\Z",
    re.IGNORECASE,
)
_AFTER_A_PRONOUN = re.compile(
    r"'s\b| (?:of|another|moment|sec|by one|can|could|may|might|must|should|would)\b", re.IGNORECASE
)
# These endings make the last number a part of an ordinal or a fraction.
_ORDINAL = re.compile(
    r"-second\b(?! \w)|[ -](?:first|half|(?:third|fourth|fifth|sixth|seventh|eighth|ninth|tenth"
    r"|quarter)s?)\b(?!-)",
    re.IGNORECASE,
)
# After an amount or a noun, "minus" subtracts, and is no sign.
_SIGN = re.compile(
    r"(?:\bnegative|(?:^|[:=] |\b(?:is|it's|was|be|to|of|at|about|around) )minus) [$€£]?\Z",
    re.IGNORECASE | re.MULTILINE,
)
_CONTEXT = 40


def numbers_in_words(text: str) -> Iterator[Decimal]:
    for phrase in _PHRASE.finditer(text):
        start, end = phrase.span()
        if phrase[0].lower() == "one" and (
            _BEFORE_A_PRONOUN.search(text, max(start - _CONTEXT, 0), start)
            or _AFTER_A_PRONOUN.match(text, end)
        ):
            continue
        numbers = list(_numbers(re.findall(r"half a|a half|\w+|,", phrase[0].lower())))
        if has_minus_word(text, start):
            numbers[0] = -numbers[0]
        yield from numbers[:-1] if _ORDINAL.match(text, end) else numbers


def has_minus_word(text: str, start: int) -> bool:
    """Tells whether a word makes the number at `start` negative."""
    return bool(_SIGN.search(text, max(start - _CONTEXT, 0), start))


def _numbers(words: list[str]) -> Iterator[Decimal]:
    """One phrase can hold several numbers, as "between five and ten" does."""
    words, at = [*words, "", ""], 0
    while words[at]:
        number, end = _read(words, at, list(SCALES.values())[1:])
        if end > at:
            yield number
        at = max(end, at + 1)


def _read(words: list[str], start: int, scales: list[int]) -> tuple[Decimal, int]:
    """Reads the longest number that uses only these scales, and gives the index after it."""
    if not scales:
        return _under_a_hundred(words, start)
    *smaller, scale = scales
    number, end = _read(words, start, smaller)
    if end == start or SCALES.get(words[end]) != scale:
        return number, end
    following = end + 1 + (words[end + 1] == "and" or (words[end + 1] == "," and scale > 100))
    rest, rest_end = _read(words, following, smaller)
    # In "one hundred and two hundred", the second scale shows that a new number has begun.
    if rest_end == following or SCALES.get(words[rest_end]) == scale or words[following] == "a":
        return number * scale, end + 1
    return number * scale + rest, rest_end


def _under_a_hundred(words: list[str], start: int) -> tuple[Decimal, int]:
    value = {"a": 1, "half a": 0.5}.get(words[start], _VALUES.get(words[start]))
    if value is None:
        return Decimal(0), start
    number, end = Decimal(value), start + 1
    if value >= 20 and 0 < _VALUES.get(words[end], 0) < 10:
        number, end = number + _VALUES[words[end]], end + 1
    if words[end : end + 2] == ["and", "a half"]:
        number, end = number + Decimal("0.5"), end + 2
    elif words[end] == "point":
        digits = ""
        while _VALUES.get(words[end := end + 1], 10) < 10:
            digits += str(_VALUES[words[end]])
        number += Decimal(f"0.{digits}")
    return (number * 12, end + 1) if words[end] == "dozen" else (number, end)
