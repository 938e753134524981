"""Unquoted words are text unless JSON spells them so: `no`, `007` and dates stay as typed."""

import math
import re
from dataclasses import dataclass
from typing import Any

NUMBER = re.compile(
    r"-?(?:(?P<whole>0|[1-9][0-9]{0,99})"
    r"|(?:(?:0|[1-9][0-9]*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)\Z"
)
_CONSTANTS: dict[str, Any] = {"": None, "~": None} | {
    spell(word): value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spell in (str.lower, str.title, str.upper)
}


@dataclass(frozen=True)
class NumberLiteral:
    """A number such as `1.10`. Only the server knows whether its field takes it as text."""

    word: str

    def __str__(self) -> str:
        return self.word


def value_of(word: str) -> Any:
    found = NUMBER.match(word)
    if not found:
        return _CONSTANTS.get(word, word)
    number = int(word) if found["whole"] else float(word)
    if not found["whole"] and (word.lstrip("-").isdigit() or math.isinf(number)):
        return word
    return number if str(number) == word else NumberLiteral(word)


def as_read(data: Any) -> Any:
    """Return the data as it will be read back.

    `1e-07`, which other tools take for text, becomes `1.0e-07`.
    """
    match data:
        case dict():
            return {key: as_read(value) for key, value in data.items()}
        case list():
            return [as_read(item) for item in data]
        case float() if "." not in repr(data):
            return NumberLiteral(repr(data).replace("e", ".0e"))
    return data
