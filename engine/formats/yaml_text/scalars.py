"""What an unquoted word means. Only JSON's spellings are not text, so `no` and `007` stay text."""

import math
import re
from typing import Any

_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})")
_DECIMAL = re.compile(r"-?(?:(?:0|[1-9][0-9]*)(?=[.eE])|(?=\.))(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")


class SpelledInt(int):
    spelling: str


class SpelledFloat(float):
    """`1.10`, which is a number where one belongs and the text "1.10" where text does."""

    spelling: str


def meaning_of(word: str) -> Any:
    if word in _WORDS:
        return _WORDS[word]
    if word[0] not in "-.0123456789":
        return word
    if _INTEGER.fullmatch(word):
        return _spelled(int(word), SpelledInt, word)
    if _DECIMAL.fullmatch(word) and math.isfinite(number := float(word)):
        return _spelled(number, SpelledFloat, word)
    return word


def _spelled(number: Any, kind: type[SpelledInt | SpelledFloat], word: str) -> Any:
    if str(number) == word:
        return number
    kept = kind(number)
    kept.spelling = word
    return kept
