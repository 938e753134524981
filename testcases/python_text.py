"""Writes JSON values as Python literals, laid out as `ruff format` would.

Whatever a text holds, it stays inside its quotes.
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

INDENT = "    "
LINE_LENGTH = 88

_PIECES = re.compile(r"\S{1,40} ?|\s")


def assignment(lead: str, value: Any, indent: str) -> Iterator[str]:
    """Return the lines that hold `lead`, the value and a comma, as in a call, a dict or a list."""
    line, inner = f"{indent}{lead}{_flat(value)},", indent + INDENT
    if _width(line) <= LINE_LENGTH or not value or not isinstance(value, str | list | dict):
        yield line
    elif isinstance(value, str):
        yield f"{indent}{lead}("
        yield from (inner + quoted(part) for part in _parts(value, LINE_LENGTH - len(inner)))
        yield f"{indent}),"
    elif isinstance(value, list):
        yield f"{indent}{lead}["
        for item in value:
            yield from assignment("", item, inner)
        yield f"{indent}],"
    else:
        yield f"{indent}{lead}{{"
        for key, item in value.items():
            yield from assignment(f"{quoted(key)}: ", item, inner)
        yield f"{indent}}},"


def quoted(text: str) -> str:
    mark = "'" if text.count('"') > text.count("'") else '"'
    return mark + escaped(text).replace(mark, f"\\{mark}") + mark


def escaped(text: str) -> str:
    """Escape text onto one line, without the invisible or look-alike characters that linters
    refuse.
    """
    return "".join(c if _is_plain(c) else ascii(c)[1:-1] for c in text)


def _is_plain(character: str) -> bool:
    if character.isascii():
        return character.isprintable() and character != "\\"
    category = unicodedata.category(character)
    return category[0] in "LMN" or category in ("Sc", "So")


def _flat(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{quoted(key)}: {_flat(item)}' for key, item in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flat, value))}]"
    return quoted(value) if isinstance(value, str) else repr(value).replace("e+", "e")


def _parts(text: str, room: int) -> Iterator[str]:
    """Split text after spaces and line breaks, and within a word only if it is too long."""
    part = ""
    for word in _PIECES.findall(text):
        for piece in [word] if _width(quoted(word)) <= room else word:
            if part and (part.endswith("\n") or _width(quoted(part + piece)) > room):
                yield part
                part = ""
            part += piece
    yield part


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
