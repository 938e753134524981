"""Matches JSON values: objects as a subset at any depth, and lists in order and length.

A matcher in the wanted value, such as `{$any_order: [A, B]}`, sets another rule for its place.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import orjson

from engine.comparison.matchers import (
    VariableText,
    as_number,
    bounds,
    escaped,
    is_matcher,
    plain_key,
)
from engine.comparison.normalization import comparable_value, same_value
from engine.patterns import unicode

MISSING: Any = object()


class NoKeys(dict[str, Any]):
    """A wanted object that matches only an empty one. A plain `{}` is a subset of every object."""


class Difference(NamedTuple):
    path: str
    wanted: Any
    actual: Any
    """The value found, or `MISSING` if the field is not there."""


def is_subset(wanted: Any, actual: Any, *, exact: bool = False) -> bool:
    return next(differences(wanted, actual, exact=exact), None) is None


def is_equal(one: Any, other: Any, *, exact: bool = False) -> bool:
    """Compare two plain values. Neither is read for matchers."""
    pairs = ((one, other), (other, one))
    return all(is_subset(escaped(wanted), actual, exact=exact) for wanted, actual in pairs)


def differences(
    wanted: Any, actual: Any, path: str = "", *, exact: bool = False
) -> Iterator[Difference]:
    """Yield each place where `actual` does not match.

    40 equals 40.0 but not "40", and 1 does not equal true.
    """
    prefix = f"{path}." if path else ""
    if is_matcher(wanted):
        if not _holds(wanted, actual, exact):
            yield Difference(path, wanted, actual)
    elif isinstance(wanted, NoKeys):
        if actual != {}:
            yield Difference(path, wanted, actual)
    elif isinstance(wanted, dict) and isinstance(actual, dict):
        for written, item in wanted.items():
            key = plain_key(written)
            found = actual.get(key, MISSING)
            if found is MISSING and not exact:
                found = next((actual[each] for each in actual if same_value(key, each)), MISSING)
            yield from differences(item, found, f"{prefix}{key}", exact=exact)
    elif isinstance(wanted, list) and isinstance(actual, list) and len(wanted) == len(actual):
        for index, item in enumerate(wanted):
            yield from differences(item, actual[index], f"{prefix}{index}", exact=exact)
    elif not _is_same(wanted, actual, exact):
        yield Difference(path, wanted, actual)


def _holds(matcher: dict[str, Any], actual: Any, exact: bool) -> bool:
    match matcher:
        case {"$absent": absent}:
            return (actual is MISSING) is absent
        case {"$one_of": options}:
            return any(is_subset(option, actual, exact=exact) for option in options)
        case {"$any_order": items}:
            has_as_many = isinstance(actual, list) and len(actual) == len(items)
            return has_as_many and not unpaired(items, actual, exact=exact)[0]
        case {"$regex": pattern}:
            if not isinstance(actual, str):
                return False
            texts = {actual} if exact else {actual, comparable_value(actual)}
            return any(unicode.matches(pattern, text) for text in texts)
    (low, high), number = bounds(matcher), as_number(actual)
    return number is not None and low <= number <= high


def unpaired(
    wanted: list[Any], actual: list[Any], *, exact: bool = False
) -> tuple[list[int], list[int]]:
    """Pair two lists in any order, and return the indexes that are left over in each."""
    fits = [
        [index for index, item in enumerate(actual) if is_subset(each, item, exact=exact)]
        for each in wanted
    ]
    pairs = pair_up(fits)
    taken = set(pairs.values())
    return (
        [index for index in range(len(wanted)) if index not in pairs],
        [index for index in range(len(actual)) if index not in taken],
    )


def _is_same(one: Any, other: Any, exact: bool) -> bool:
    if isinstance(one, str) and isinstance(other, str):
        return one == other if exact else same_value(one, other)
    if isinstance(other, VariableText):
        one, other = other, one
    if isinstance(one, VariableText) and isinstance(other, int | float):
        with suppress(ValueError):
            one = orjson.loads(str(one))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def pair_up(candidates: list[list[int]]) -> dict[int, int]:
    """Give as many entries as possible a candidate of their own, as `{entry: candidate}`.

    Taking the first that fits is not enough: a loose entry would use up a strict one's only match.
    """
    holders: dict[int, int] = {}

    def place(entry: int, tried: set[int]) -> bool:
        for candidate in candidates[entry]:
            if candidate not in tried:
                tried.add(candidate)
                if candidate not in holders or place(holders[candidate], tried):
                    holders[candidate] = entry
                    return True
        return False

    for entry in range(len(candidates)):
        place(entry, set())
    return {entry: candidate for candidate, entry in holders.items()}
