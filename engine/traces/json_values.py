"""Parses a request's JSON, and the JSON that its attributes hold as text, in bounded memory."""

import re
from typing import Any

import orjson

from engine import limits
from engine.formats.json_text import read_json

# The closing quote is optional, so that a text which lacks one is not scanned again and again.
_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_LONG_DIGITS = re.compile(r"[0-9]{20}")
_STRING_OR_NUMBER = re.compile(
    rf"{_STRING.pattern.decode()}|(-?[0-9]{{20,}}+)(?![.eE])|[-+.0-9eE]++", re.DOTALL
)
_MARKS = (b"{", b"[", b",", b":")


def has_more_marks(data: bytes, most: int) -> bool:
    """Say, without parsing, whether JSON has more brackets, commas and colons than this."""
    if len(data) <= most or sum(map(data.count, _MARKS)) <= most:
        return False
    # An attribute has seven marks and at most four strings, so real requests lose all of theirs.
    return sum(map(_STRING.sub(b"", data, count=most * 2 // 3).count, _MARKS)) > most


def parsed(value: Any) -> Any:
    """Return the JSON that a text holds. Any other text or value is returned as it is."""
    if not isinstance(value, str) or not value.lstrip().startswith(("{", "[", '"')):
        return value
    most = limits.TRACE_REQUEST_VALUES
    if len(value) > most and has_more_marks(value.encode(), most):
        return value
    try:
        return read_json(value)
    except ValueError:
        return value


def with_long_numbers_quoted(text: str) -> str:
    """Make text of JSON's numbers of over 64 bits, whose digits a parser would round away."""
    if not _LONG_DIGITS.search(text):
        return text
    return _STRING_OR_NUMBER.sub(lambda found: f'"{found[1]}"' if found[1] else found[0], text)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()
