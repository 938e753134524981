"""Matching of JSON values: objects as a subset at any depth, lists in order and length."""

from collections.abc import Iterator
from typing import Any, NamedTuple

MISSING: Any = object()


class Difference(NamedTuple):
    path: str
    wanted: Any
    actual: Any
    """`MISSING` if the field is not there."""


def is_subset(wanted: Any, actual: Any) -> bool:
    return next(differences(wanted, actual), None) is None


def is_equal(one: Any, other: Any) -> bool:
    return is_subset(one, other) and is_subset(other, one)


def differences(wanted: Any, actual: Any, path: str = "") -> Iterator[Difference]:
    """Each place where `actual` falls short. 40 equals 40.0, but not "40", and 1 is not true."""
    prefix = f"{path}." if path else ""
    if isinstance(wanted, dict) and isinstance(actual, dict):
        for key, item in wanted.items():
            yield from differences(item, actual.get(key, MISSING), f"{prefix}{key}")
    elif isinstance(wanted, list) and isinstance(actual, list) and len(wanted) == len(actual):
        for index, item in enumerate(wanted):
            yield from differences(item, actual[index], f"{prefix}{index}")
    elif wanted != actual or isinstance(wanted, bool) != isinstance(actual, bool):
        yield Difference(path, wanted, actual)


def pair_up(candidates: list[list[int]]) -> dict[int, int]:
    """Gives as many entries as possible a candidate of their own, as `{entry: candidate}`.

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
