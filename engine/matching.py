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
