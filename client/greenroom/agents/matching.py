"""Matches a stub rule's `when` against a call's arguments, as the server does.

The client cannot import the server's code, so a test holds the two together. The server has
refused malformed matchers before it sends a rule.
"""

import re
import unicodedata
from typing import Any

_MISSING: Any = object()
_WORDS = {"$any_order", "$min", "$max", "$one_of", "$regex", "$absent"}
_ESCAPED = re.compile(r"\$\$+[A-Za-z_]")
_SPACES_AND_QUOTES = str.maketrans(
    dict.fromkeys("\u00a0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B))), " ")
    | dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f", '"')
)


def is_subset(wanted: Any, actual: Any) -> bool:
    """Match objects as a subset, and lists in order and length, unless a matcher says otherwise."""
    if isinstance(wanted, dict) and not _WORDS.isdisjoint(wanted):
        return all(_holds(word, operand, actual) for word, operand in wanted.items())
    if isinstance(wanted, dict) and isinstance(actual, dict):
        return all(is_subset(item, _field(actual, key)) for key, item in wanted.items())
    if isinstance(wanted, str) and isinstance(actual, str):
        return _comparable(wanted) == _comparable(actual)
    if isinstance(wanted, list) and isinstance(actual, list):
        return len(wanted) == len(actual) and all(map(is_subset, wanted, actual))
    return bool(wanted == actual) and isinstance(wanted, bool) == isinstance(actual, bool)


def _holds(word: str, operand: Any, actual: Any) -> bool:
    if word == "$absent":
        return (actual is _MISSING) is operand
    if word == "$one_of":
        return any(is_subset(option, actual) for option in operand)
    if word == "$any_order":
        return isinstance(actual, list) and len(actual) == len(operand) and _pairs(operand, actual)
    if word == "$regex":
        import re2  # Python's own `re` reads some of RE2's patterns differently.

        return isinstance(actual, str) and any(
            re2.search(operand, text) for text in (actual, _comparable(actual))
        )
    if isinstance(actual, bool) or not isinstance(actual, int | float):
        return False
    return bool(actual >= operand if word == "$min" else actual <= operand)


def _pairs(wanted: list[Any], actual: list[Any]) -> bool:
    """Say whether each wanted item can have an actual one of its own, moving others if need be."""
    fits = [[at for at, item in enumerate(actual) if is_subset(each, item)] for each in wanted]
    holders: dict[int, int] = {}

    def place(entry: int, tried: set[int]) -> bool:
        for at in fits[entry]:
            if at not in tried:
                tried.add(at)
                if at not in holders or place(holders[at], tried):
                    holders[at] = entry
                    return True
        return False

    return all(place(entry, set()) for entry in range(len(wanted)))


def _field(actual: dict[str, Any], key: str) -> Any:
    key = key[1:] if _ESCAPED.match(key) else key
    if key in actual:
        return actual[key]
    alike = (value for name, value in actual.items() if _comparable(name) == _comparable(key))
    return next(alike, _MISSING)


def _comparable(text: str) -> str:
    """Normalize a text, so that Unicode forms and look-alike spaces and quotes compare equal."""
    return unicodedata.normalize("NFC", text.translate(_SPACES_AND_QUOTES))
