"""Builds the sentences that explain a result, and limits the length of what they quote."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import orjson

from engine.comparison.lookalikes import difference, shared_length
from engine.comparison.matching import MISSING, differences

QUOTED_CHARACTERS = 200
LISTED_ITEMS = 8


def clip(text: str, length: int = QUOTED_CHARACTERS) -> str:
    return text if len(text) <= length else f"{text[:length]}…"


def quote(text: str) -> str:
    return f'"{clip(text)}"'


def show(value: Any, length: int = QUOTED_CHARACTERS) -> str:
    """Write a value as JSON, so that 40 and "40" can be told apart."""
    if value is MISSING:
        return "missing"
    if isinstance(value, dict):
        pairs = (f"{key}: {show(item, length)}" for key, item in value.items())
        return clip(f"{{{_joined(pairs, length)}}}", length)
    if isinstance(value, list):
        return clip(f"[{_joined((show(item, length) for item in value), length)}]", length)
    if isinstance(value, str):
        return orjson.dumps(clip(value, length)).decode()
    return orjson.dumps(value).decode()


def _joined(pieces: Iterable[str], length: int) -> str:
    text = ""
    for piece in pieces:
        text = f"{text}, {piece}" if text else piece
        if len(text) > length:
            break
    return text


def listing(items: Sequence[str], last: str = "and") -> str:
    """Join items as `a, b and c`. A count takes the place of the end of a long list."""
    if len(items) > LISTED_ITEMS:
        items = [*items[: LISTED_ITEMS - 1], f"{len(items) - LISTED_ITEMS + 1:,} more"]
    return f"{', '.join(items[:-1])} {last} {items[-1]}" if len(items) > 1 else "".join(items)


def figure(number: float) -> str:
    """Write a number without a needless decimal, so that 40.0 is 40."""
    return repr(number).removesuffix(".0")


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def sentence(text: str) -> str:
    """End a text with a full stop, so that another sentence can follow it."""
    text = text.strip()
    return text if text.endswith((".", "!", "?", "…")) else f"{text}."


def mismatch(wanted: Any, actual: Any, *, exact: bool = False) -> str:
    """Describe the first few places where `actual` differs, as in `amount is 400, not 40`."""
    return "; ".join(
        f"{clip(each.path) or 'the value'} is {show(each.actual)}, not {show(each.wanted)}"
        + hidden_difference(each.wanted, each.actual)
        for each in islice(differences(wanted, actual, exact=exact), 3)
    )


def hidden_difference(wanted: Any, actual: Any) -> str:
    """Return a remark in brackets if two texts look alike, or differ only past what is shown."""
    if not isinstance(wanted, str) or not isinstance(actual, str):
        return ""
    if remark := difference(wanted, actual):
        return remark
    at = shared_length(wanted, actual)
    if at < QUOTED_CHARACTERS or wanted == actual:
        return ""
    found, asked = quote(actual[at : at + 30]), quote(wanted[at : at + 30])
    return f" (after {at:,} characters it has {found} in place of {asked})"
