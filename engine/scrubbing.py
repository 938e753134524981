"""Blanks secrets in text and JSON that come from outside, however a server spells them."""

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import quote, quote_plus

import orjson

from engine import limits
from engine.formats.json_text import read_json

BLANK = "[secret]"

# One ASCII character as JSON or a URL writes it. JSON within JSON doubles the backslashes.
_ESCAPE = re.compile(r"(?:\\{1,4}u00|%)([2-7][0-9a-fA-F])|\\{1,4}/")
_ESCAPE_OR_CHARACTER = re.compile(f"{_ESCAPE.pattern}|.", re.DOTALL)
_UNFINISHED_ESCAPE = re.compile(r"(?:\\{1,4}(?:u(?:0(?:0[2-7]?)?)?)?|%[2-7]?)\Z")
_LONGEST_ESCAPE = len(r"\\\\u0041")
# What people type as the key of a server that takes none.
_PLACEHOLDER_KEYS = frozenset(
    {"ollama", "lm-studio", "lmstudio", "anything", "whatever", "nothing", "placeholder"}
    | {"unused", "ignored", "not-needed", "no-key", "api-key", "api_key"}
)


@lru_cache(maxsize=256)
def _spellings(confidential: tuple[str, ...]) -> tuple[str, ...]:
    """List the forms in which a server may echo these values, longest first."""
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
        plain = _ESCAPE.sub(_unescaped, text)
        for spelling in spellings:
            if spelling in plain:
                text = re.sub("".join(map(_escaped_or_not, spelling)), BLANK, text)
    return text


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else "/"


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
    """Copy a JSON value with every secret blanked, in keys too."""
    return _blank_within(value, _spellings(tuple(confidential)))


class StreamScrubber:
    """Blanks secrets in text that comes in pieces, by holding back what may be the start of one."""

    def __init__(self, confidential: Sequence[str]) -> None:
        self._spellings = _spellings(tuple(confidential))
        self._held = ""

    def feed(self, piece: str) -> str:
        if not self._spellings:
            return piece
        text = self._held + piece
        blanked, cut = _blank(text, self._spellings), self._start_of_unfinished(text)
        if blanked == text:
            shown, self._held = text[:cut], text[cut:]
            return shown
        # A whole secret is held too if it may be the start of a longer one, but is never split.
        shown, self._held = _blank(text[:cut], self._spellings), text[cut:]
        if shown + _blank(self._held, self._spellings) != blanked:
            cut = self._start_of_unfinished(blanked)
            shown, self._held = blanked[:cut], blanked[cut:]
        return shown

    def flush(self, *, cut_short: bool = False) -> str:
        """Return what was held back.

        If the text was cut short, it may end with most of a secret, so that is blanked too.
        """
        held, self._held = self._held, ""
        if cut_short and len(held) >= limits.SHORTEST_SECRET:
            return BLANK
        return _blank(held, self._spellings)

    def _start_of_unfinished(self, text: str) -> int:
        """Find where the text's end may begin a secret, whichever characters are escaped."""
        cut = self._start_of_prefix(text)
        if "%" not in text and "\\" not in text:
            return cut
        unfinished = _UNFINISHED_ESCAPE.search(text, max(0, len(text) - _LONGEST_ESCAPE))
        end = unfinished.start() if unfinished else len(text)
        start = max(0, end - _LONGEST_ESCAPE * len(self._spellings[0]))
        characters = list(_ESCAPE_OR_CHARACTER.finditer(text, start, end))
        plain = _ESCAPE.sub(_unescaped, text[start:end])
        at = self._start_of_prefix(plain)
        return min(cut, characters[at].start() if at < len(plain) else end)

    def _start_of_prefix(self, text: str) -> int:
        """Find the start of the longest ending that begins a secret but does not complete it."""
        cut = len(text)
        for spelling in self._spellings:
            at = text.find(spelling[0], max(0, len(text) - len(spelling) + 1), cut)
            while at >= 0 and not spelling.startswith(text[at:]):
                at = text.find(spelling[0], at + 1, cut)
            if at >= 0:
                cut = at
        return cut
