"""Builds the sentences that explain a result, and limits the length of what they quote."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import orjson

from engine.comparison.lookalikes import difference, shared_length
from engine.comparison.matchers import bounds, is_matcher
from engine.comparison.matching import MISSING, Difference, differences, unpaired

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
    found = islice(differences(wanted, actual, exact=exact), 3)
    return "; ".join(_describe(each, exact) for each in found)


def _describe(found: Difference, exact: bool) -> str:
    path, wanted, actual = found
    subject = f"{clip(path) or 'the value'} is {show(actual)}"
    if is_matcher(wanted) and "$any_order" in wanted and isinstance(actual, list):
        return _describe_items(subject, found, exact)
    return f"{subject}, not {wanted_in_words(wanted)}{hidden_difference(wanted, actual)}"


def _describe_items(subject: str, found: Difference, exact: bool) -> str:
    """Name the items that a list lacks, and those that it should not have."""
    items, actual = found.wanted["$any_order"], found.actual
    if len(actual) > len(items) + LISTED_ITEMS:  # Pairing a list of any length has no bound.
        return f"{subject}, which has {counted(len(actual), 'item')}, not {len(items):,}"
    lacking, extra = unpaired(items, actual, exact=exact)
    if len(lacking) == len(extra) == 1 and isinstance(items[lacking[0]], dict):
        path = f"{found.path}.{extra[0]}".removeprefix(".")
        inner = differences(items[lacking[0]], actual[extra[0]], path, exact=exact)
        return _describe(next(inner), exact)
    faults = []
    if lacking:
        faults.append(f"lacks {listing([show(items[index]) for index in lacking])}")
    if extra:
        faults.append(f"should not have {listing([show(actual[index]) for index in extra])}")
    return f"{subject}, which {' and '.join(faults)}"


def wanted_in_words(wanted: Any) -> str:
    """Write a wanted value as JSON, or a matcher as words such as `from 10 to 40`."""
    if not is_matcher(wanted):
        return show(wanted)
    match wanted:
        case {"$absent": absent}:
            return "absent" if absent else "present"
        case {"$one_of": options}:
            return listing([wanted_in_words(option) for option in options], "or")
        case {"$any_order": items}:
            return f"{show(items)} in any order"
        case {"$regex": pattern}:
            return f"text that matches {quote(pattern)}"
    low, high = map(figure, bounds(wanted))
    if len(wanted) == 2:
        return f"a number from {low} to {high}"
    return f"a number of at least {low}" if "$min" in wanted else f"a number of at most {high}"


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
