"""Defines matchers: objects such as `{$min: 10}` that stand where a wanted value would.

An object that is not a well-formed matcher is compared as plain data, so every stored case and
Spec opens. `engine.linting.matchers` reports it before a run.
"""

import re
from contextlib import suppress
from typing import Any

import orjson

from engine import patterns

WORDS = frozenset({"$any_order", "$min", "$max", "$one_of", "$regex", "$absent"})
RANGE = frozenset({"$min", "$max"})
_DOLLAR_WORD = re.compile(r"\$+[A-Za-z_]")


class VariableText(str):
    """A value that is one whole variable. Variables are always text, so "40" also matches 40."""


def is_matcher(value: Any) -> bool:
    return isinstance(value, dict) and not WORDS.isdisjoint(value) and not shape_mistake(value)


def shape_mistake(matcher: dict[str, Any]) -> str | None:
    """Say why an object that holds one of `WORDS` is not a matcher, or return None if it is."""
    if len(matcher) > 1 and matcher.keys() != RANGE:
        return "A matcher must be the only key of its object. Only $min and $max go together."
    for word, operand in matcher.items():
        if word in RANGE and as_number(operand) is None:
            return f"{word} takes a number."
        if word in ("$any_order", "$one_of") and not isinstance(operand, list):
            return f"{word} takes a list."
        if word == "$absent" and not isinstance(operand, bool):
            return "$absent takes true or false."
        if word == "$regex":
            return _pattern_mistake(operand)
    return None


def _pattern_mistake(pattern: Any) -> str | None:
    if not isinstance(pattern, str):
        return "$regex takes a pattern as text. Put it in quotes."
    try:
        patterns.compile(str(pattern))
    except ValueError as error:
        return str(error)
    return None


def as_number(value: Any) -> float | None:
    """Return a number, or the number that a variable spells. Anything else gives None."""
    if isinstance(value, VariableText):
        with suppress(ValueError):
            value = orjson.loads(str(value))
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def bounds(matcher: dict[str, Any]) -> tuple[float, float]:
    low, high = as_number(matcher.get("$min")), as_number(matcher.get("$max"))
    return float("-inf") if low is None else low, float("inf") if high is None else high


def is_dollar_word(key: str) -> bool:
    """Say whether a key is written as a matcher would be, and is not escaped."""
    return _DOLLAR_WORD.match(key) is not None and key[1] != "$"


def plain_key(key: str) -> str:
    """Return the key that is meant: `$$ref` stands for `$ref`."""
    return key[1:] if key.startswith("$$") and _DOLLAR_WORD.match(key) else key


def escaped_key(key: str) -> str:
    return f"${key}" if _DOLLAR_WORD.match(key) else key


def escaped(value: Any) -> Any:
    """Copy recorded data as a wanted value in which no key is read as a matcher."""
    if isinstance(value, dict):
        return {escaped_key(key): escaped(item) for key, item in value.items()}
    return [escaped(item) for item in value] if isinstance(value, list) else value
