"""Matches JSON values: objects as a subset at any depth, and lists in order and length."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import orjson

from engine.comparison.normalization import same_value

MISSING: Any = object()


class VariableText(str):
    """A value that is one whole variable. Variables are always text, so "40" also matches 40."""


class Difference(NamedTuple):
    path: str
    wanted: Any
    actual: Any
    """The value found, or `MISSING` if the field is not there."""


def is_subset(wanted: Any, actual: Any) -> bool:
    return next(differences(wanted, actual), None) is None


def is_equal(one: Any, other: Any, *, exact: bool = False) -> bool:
    pairs = ((one, other), (other, one))
    return not any(next(differences(*pair, exact=exact), None) for pair in pairs)


def differences(
    wanted: Any, actual: Any, path: str = "", *, exact: bool = False
) -> Iterator[Difference]:
    """Yield each place where `actual` does not match.

    40 equals 40.0 but not "40", and 1 does not equal true.
    """
    prefix = f"{path}." if path else ""
    if isinstance(wanted, dict) and isinstance(actual, dict):
        for key, item in wanted.items():
            found = actual.get(key, MISSING)
            if found is MISSING and not exact:
                found = next((actual[each] for each in actual if same_value(key, each)), MISSING)
            yield from differences(item, found, f"{prefix}{key}", exact=exact)
    elif isinstance(wanted, list) and isinstance(actual, list) and len(wanted) == len(actual):
        for index, item in enumerate(wanted):
            yield from differences(item, actual[index], f"{prefix}{index}", exact=exact)
    elif not _is_same(wanted, actual, exact):
        yield Difference(path, wanted, actual)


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
