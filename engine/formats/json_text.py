"""Parses JSON from outside into values that can always be stored."""

import re
from typing import Any

import orjson

from engine import limits

# Escaped backslashes and whole pairs are matched only so that they are stepped over.
_SURROGATE = re.compile(
    r"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2}|[\ud800-\udfff])",
    re.IGNORECASE,
)
_CONTAINERS = frozenset({dict, list})


def read_json(data: bytes | str, nesting: int = limits.NESTING) -> Any:
    """Parse JSON from outside, or raise `ValueError`. Lone surrogates become U+FFFD."""
    try:
        value = orjson.loads(data)
    except orjson.JSONDecodeError:
        text = data if isinstance(data, str) else data.decode()
        mended = _SURROGATE.sub(lambda found: "\ufffd" if found[1] else found[0], text)
        value = orjson.loads(mended.removeprefix("\ufeff"))
    if isinstance(data, str):
        brackets = data.count("{") + data.count("[")
    else:
        brackets = data.count(b"{") + data.count(b"[")
    if brackets > nesting:
        _check_depth(value, nesting)
    return value


def _check_depth(value: Any, nesting: int) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(nesting):
        level = [
            item
            for each in level
            for item in (each.values() if isinstance(each, dict) else each)
            if type(item) in _CONTAINERS
        ]
    if level:
        raise ValueError(f"Nested more than {nesting} levels deep.")
