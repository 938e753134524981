"""Hashes content. Stored results are found by hash, so the hashed form must never change."""

import hashlib
from typing import Any

import orjson

_FORMAT = b"greenroom-1\n"


def content_hash(data: Any) -> str:
    """Hash a JSON value. The order of keys does not matter, and `1.0` is the same as `1`."""
    text = orjson.dumps(_canonical(data), option=orjson.OPT_SORT_KEYS)
    return hashlib.sha256(_FORMAT + text).hexdigest()


def _canonical(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value
