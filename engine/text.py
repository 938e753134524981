"""Where outside text comes in: JSON that can always be stored, and text without secrets."""

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import quote, quote_plus

import orjson

from engine import limits

BLANK = "[secret]"

# Escaped backslashes and whole pairs are matched only so that they are stepped over.
_SURROGATE = re.compile(
    r"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2}|[\ud800-\udfff])",
    re.IGNORECASE,
)
# One ASCII character as JSON or a URL writes it. JSON within JSON doubles the backslashes.
_ESCAPE = re.compile(r"(?:\\{1,4}u00|%)([2-7][0-9a-fA-F])|\\{1,4}/")
# What people type as the key of a server that takes none.
_PLACEHOLDER_KEYS = frozenset(
    {"ollama", "lm-studio", "lmstudio", "anything", "whatever", "nothing", "placeholder"}
    | {"unused", "ignored", "not-needed", "no-key", "api-key", "api_key"}
)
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
            if len(secret) >= limits.SHORTEST_SECRET and secret.lower() not in _PLACEHOLDER_KEYS:
                escaped = orjson.dumps(secret).decode()[1:-1]
                found |= {secret, escaped, escaped.replace("/", "\\/"), json.dumps(secret)[1:-1]}
                found |= {quote(secret), quote(secret, safe=""), quote_plus(secret)}
                found.add("".join(f"\\u{ord(character):04x}" for character in secret))
    return tuple(sorted(found, key=len, reverse=True))


def _blank(text: str, spellings: tuple[str, ...]) -> str:
    for spelling in spellings:
        text = text.replace(spelling, BLANK)
    if spellings and ("%" in text or "\\" in text):
        # Encoders differ in which characters they escape, so no list holds every spelling.
        plain = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else "/", text)
        for spelling in spellings:
            if spelling in plain:
                text = re.sub("".join(map(_escaped_or_not, spelling)), BLANK, text)
    return text


def _escaped_or_not(character: str) -> str:
    plain = r"\\{0,4}/" if character == "/" else re.escape(character)
    return rf"(?:{plain}|(?:\\{{1,4}}u00|%)(?i:{ord(character):02x}))"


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
