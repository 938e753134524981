"""Writes YAML for people to keep in git. libyaml would escape emoji, and fold a prompt into one
quoted line because of a single trailing space."""

import re
from collections.abc import Iterator
from typing import Any

_UNPRINTABLE = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff"
_NOT_FOR_A_BLOCK = re.compile(f"[{_UNPRINTABLE}]")
_TO_ESCAPE = re.compile(rf'["\\\t\n{_UNPRINTABLE}]')
_ESCAPES = {'"': r"\"", "\\": r"\\", "\t": r"\t", "\n": r"\n", "\r": r"\r"}
# Also quoted is whatever other readers, on YAML 1.1 or 1.2, take for a date, number or boolean.
_NEEDS_QUOTES = re.compile(
    rf"""^[-+.\s?:,\[\]{{}}#&*!|>'"%@`]|[\s:]$|: | #|[\t\n{_UNPRINTABLE}]"""
    r"|^\d(?:[\w.:+-]*$|\d{3}-\d)|^(?i:y|n|yes|no|on|off|true|false|null|~|=|<<|)$"
)
_LONGEST_SIMPLE_KEY = 200


def write_yaml(data: Any) -> str:
    """Any JSON value, in block style and in the order given. `read_yaml` gives it back."""
    if data and isinstance(data, dict | list):
        return "".join(_collection(data, "", ""))
    return f"{_inline(data)}\n"


def _collection(data: dict[str, Any] | list[Any], indent: str, first: str) -> Iterator[str]:
    """`first` begins the first line, which may be shared with a list's dash."""
    inner = f"{indent}  "
    pairs = data.items() if isinstance(data, dict) else ((None, item) for item in data)
    for key, value in pairs:
        head = first + ("-" if key is None else _key(key, indent))
        first = indent
        if not value or not isinstance(value, dict | list):
            yield f"{head} {_scalar(value, inner)}\n"
        elif key is None:
            yield from _collection(value, inner, f"{head} ")
        else:
            yield from _collection(value, inner, f"{head}\n{inner}")


def _key(key: str, indent: str) -> str:
    text = _inline(key)
    return f"{text}:" if len(text) <= _LONGEST_SIMPLE_KEY else f"? {text}\n{indent}:"


def _scalar(value: Any, indent: str) -> str:
    is_lines = isinstance(value, str) and "\n" in value and value.strip()
    if not is_lines or _NOT_FOR_A_BLOCK.search(value):
        return _inline(value)
    ending = "+" if value.endswith("\n\n") else "" if value.endswith("\n") else "-"
    header = f"|{'2' if value[0].isspace() else ''}{ending}"
    lines = value.removesuffix("\n").split("\n")
    return "\n".join([header, *(indent + line if line else "" for line in lines)])


def _inline(value: Any) -> str:
    match value:
        case str() if _NEEDS_QUOTES.search(value):
            return f'"{_TO_ESCAPE.sub(_escape, value)}"'
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case float() if "." not in repr(value):  # To YAML 1.1, 1e-07 is text.
            return repr(value).replace("e", ".0e")
    return str(value)


def _escape(found: re.Match[str]) -> str:
    return _ESCAPES.get(found[0]) or f"\\u{ord(found[0]):04x}"
