"""Where outside text comes in: JSON that can always be stored, and text without secrets."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import quote

import orjson

from engine import limits

BLANK = "[secret]"

# Escaped backslashes and whole pairs are matched only so that they are stepped over.
_SURROGATE = re.compile(
    r"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2}|[\ud800-\udfff])",
    re.IGNORECASE,
)
# Ollama's documentation has everybody type this word as their key.
_PLACEHOLDER_KEY = "ollama"
_CONTAINERS = frozenset({dict, list})


def read_json(data: bytes | str) -> Any:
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
    if brackets > limits.NESTING:
        _check_depth(value)
    return value


def _check_depth(value: Any) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(limits.NESTING):
        level = [
            item
            for each in level
            for item in (each.values() if isinstance(each, dict) else each)
            if type(item) in _CONTAINERS
        ]
    if level:
        raise ValueError(f"Nested more than {limits.NESTING} levels deep.")


@lru_cache(maxsize=256)
def _spellings(confidential: tuple[str, ...]) -> tuple[str, ...]:
    """The forms in which a server may echo these values, longest first."""
    found: set[str] = set()
    for value in confidential:
        # A server that is sent "Bearer TOKEN" often names the token alone.
        for secret in (value.strip(), value.strip().partition(" ")[2]):
            if len(secret) >= limits.SHORTEST_SECRET and secret != _PLACEHOLDER_KEY:
                escaped = orjson.dumps(secret).decode()[1:-1]
                found |= {secret, escaped, escaped.replace("/", "\\/"), quote(secret, safe="")}
    return tuple(sorted(found, key=len, reverse=True))


def _blank(text: str, spellings: tuple[str, ...]) -> str:
    for spelling in spellings:
        text = text.replace(spelling, BLANK)
    return text


def _blank_within(value: Any, spellings: tuple[str, ...]) -> Any:
    if isinstance(value, str):
        return _blank(value, spellings)
    if isinstance(value, dict):
        return {_blank(key, spellings): _blank_within(v, spellings) for key, v in value.items()}
    if isinstance(value, list):
        return [_blank_within(item, spellings) for item in value]
    return value


def scrub(text: str, confidential: Sequence[str]) -> str:
    """Blank every secret, also one that would only appear once the text is read as JSON."""
    spellings = _spellings(tuple(confidential))
    text = _blank(text, spellings)
    if spellings and "\\u" in text:
        try:
            value = read_json(text)
        except ValueError:
            return text
        if (blanked := _blank_within(value, spellings)) != value:
            return orjson.dumps(blanked).decode()
    return text


def scrub_json(value: Any, confidential: Sequence[str]) -> Any:
    """A copy of a JSON value with every secret blanked, in keys too."""
    return _blank_within(value, _spellings(tuple(confidential)))


class StreamScrubber:
    """Blanks secrets in text that comes in pieces, by holding back what may be the start of one."""

    def __init__(self, confidential: Sequence[str]) -> None:
        self._spellings = _spellings(tuple(confidential))
        self._held = ""

    def feed(self, piece: str) -> str:
        text = _blank(self._held + piece, self._spellings)
        cut = len(text)
        for spelling in self._spellings:
            at = text.find(spelling[0], max(0, len(text) - len(spelling)), cut)
            while at >= 0 and not spelling.startswith(text[at:]):
                at = text.find(spelling[0], at + 1, cut)
            if at >= 0:
                cut = at
        self._held = text[cut:]
        return text[:cut]

    def flush(self, *, cut_short: bool = False) -> str:
        """What was held back. Text that was cut short may end with most of a secret."""
        held, self._held = self._held, ""
        return BLANK if cut_short and len(held) >= limits.SHORTEST_SECRET else held
