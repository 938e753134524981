"""Finds matchers that are misspelt, that can never match, or that can never fail."""

from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any, Literal

from engine import limits, patterns
from engine.comparison.matchers import (
    WORDS,
    bounds,
    is_dollar_word,
    is_matcher,
    shape_mistake,
)
from engine.comparison.matching import MISSING, is_subset
from engine.errors import did_you_mean
from engine.patterns.unicode import ascii_classes
from engine.wording import clip, listing, quote

# "field" is the value of a key, which may be missing. "arguments" are always an object.
Place = Literal["arguments", "field", "value"]

_JSON_SCHEMA_KEYS = frozenset({"$schema", "$id", "$ref", "$defs", "$comment"})


def matcher_mistakes(wanted: Any, place: Place, declared: Collection[str] = ()) -> Iterator[str]:
    """Yield the mistakes in a wanted value. A `$` key that is in `declared` is plain data."""
    yield from _mistakes(wanted, "", place, {*_JSON_SCHEMA_KEYS, *declared})
    if _comparisons(wanted) - _comparisons(wanted, in_order=True) > limits.ANY_ORDER_COMPARISONS:
        yield (
            f"Matching $any_order here could take more than {limits.ANY_ORDER_COMPARISONS:,} "
            "comparisons. Name fewer items, or fewer fields of each."
        )


def client_pattern_mistakes(wanted: Any) -> Iterator[str]:
    """Yield the patterns that the client, which uses plain RE2, would read unlike the server."""
    if is_matcher(wanted) and "$regex" in wanted:
        for part in islice(ascii_classes(wanted["$regex"]), 1):
            yield (
                f"An attached agent's process matches stub rules, and there {part} in "
                f"{quote(wanted['$regex'])} would cover only ASCII. Name the characters, as in "
                r"[0-9], or write \pL for a letter of any script."
            )
    elif isinstance(wanted, dict | list):
        for item in wanted.values() if isinstance(wanted, dict) else wanted:
            yield from client_pattern_mistakes(item)


def dollar_keys(schema: Any) -> Iterator[str]:
    """Yield the keys of a JSON Schema that look like matchers, such as a property `$filter`."""
    if isinstance(schema, dict):
        yield from filter(is_dollar_word, schema)
    if isinstance(schema, dict | list):
        for item in schema.values() if isinstance(schema, dict) else schema:
            yield from dollar_keys(item)


def _mistakes(value: Any, path: str, place: Place, plain: set[str]) -> Iterator[str]:
    prefix, at = f"{path}." if path else "", f"At {clip(path)}: " if path else ""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _mistakes(item, f"{prefix}{index}", "value", plain)
    elif isinstance(value, dict) and WORDS.isdisjoint(value):
        for key, item in value.items():
            if is_dollar_word(key) and key not in plain:
                yield at + _unknown(key)
            yield from _mistakes(item, prefix + key, "field", plain)
    elif isinstance(value, dict):
        unknown = (_unknown(key) for key in value if is_dollar_word(key) and key not in WORDS)
        if mistake := next(unknown, None) or shape_mistake(value) or _pointless(value, place):
            yield at + mistake
            return
        yield from _mistakes(value.get("$any_order"), path, place, plain)
        for option in value.get("$one_of", ()):
            yield from _mistakes(option, path, place, plain)


def _unknown(key: str) -> str:
    hint = did_you_mean(key, WORDS) or f" The matchers are {listing(sorted(WORDS))}."
    return f"{quote(key)} is not a matcher.{hint} For a key of that name, write {quote('$' + key)}."


def _pointless(matcher: dict[str, Any], place: Place) -> str | None:
    """Say why a well-formed matcher gives the same answer for every value."""
    low, high = bounds(matcher)
    if place == "arguments" and "$one_of" not in matcher:
        return f"Put {next(iter(matcher))} under the name of the argument that it is for."
    if low > high:
        return "$min is more than $max, so nothing matches."
    if "$absent" in matcher and place != "field":
        return "$absent must be the value of a key."
    if "$regex" in matcher and patterns.matches_everything(patterns.compile(matcher["$regex"])):
        return "This pattern matches every text. Anchor it, or use + for *."
    if len(matcher.get("$any_order", ())) > limits.ANY_ORDER_ITEMS:
        return f"$any_order may list at most {limits.ANY_ORDER_ITEMS} items."
    if "$one_of" not in matcher:
        return None
    options = list(_options(matcher))
    if not options:
        return "$one_of lists no value, so nothing matches."
    if (place == "arguments" and {} in options) or (
        {"$absent": False} in options and is_subset(matcher, MISSING)
    ):
        return "The options of $one_of together match anything, so it cannot fail."
    return None


def _options(value: Any) -> Iterator[Any]:
    if is_matcher(value) and "$one_of" in value:
        for option in value["$one_of"]:
            yield from _options(option)
    else:
        yield value


def _comparisons(value: Any, *, in_order: bool = False) -> int:
    """Count the most comparisons that a match takes. `$any_order` tries each item in each place."""
    if not isinstance(value, dict | list):
        return 1
    items = value.values() if isinstance(value, dict) else value
    total = sum(_comparisons(item, in_order=in_order) for item in items)
    if not in_order and isinstance(value, dict) and isinstance(value.get("$any_order"), list):
        total *= max(1, len(value["$any_order"]))
    return 1 + total
