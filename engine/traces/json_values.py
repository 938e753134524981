"""Parses a request's JSON, and the JSON that its attributes hold as text, in bounded memory."""

import re
from typing import Any

import orjson

from engine import limits
from engine.formats.json_text import read_json

_LONG_DIGITS = re.compile(r"[0-9]{20}")
_STRING_OR_NUMBER = re.compile(r'"(?:[^"\\]++|\\.)*+"|(-?[0-9]{20,}+)(?![.eE])|[-+.0-9eE]++')
_MARKS = (b"{", b"[", b",", b":")
_PIECE_BYTES = 256 * 1024


def has_more_marks(data: bytes, most: int) -> bool:
    """Say, without parsing, whether JSON has more brackets, commas and colons than this."""
    if len(data) <= most or sum(map(data.count, _MARKS)) <= most:
        return False
    # Once the escapes are gone, every other quote opens a text, whose marks do not count.
    plain = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = in_text = 0
    for start in range(0, len(plain), _PIECE_BYTES):
        pieces = plain[start : start + _PIECE_BYTES].split(b'"')
        marks += sum(map(b"".join(pieces[in_text::2]).count, _MARKS))
        in_text = (in_text + len(pieces) - 1) % 2
        if marks > most:
            return True
    return False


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
