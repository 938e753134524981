"""Redacts what a guard finds only when the parts of a message are read together."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, islice
from typing import Any

from engine import limits
from engine.errors import RunError
from engine.grading.checks.base import Check
from engine.grading.checks.running import REDACTED
from engine.play.guards.redaction import holds_locally
from engine.traces.operation import HIDDEN
from engine.traces.span import Attributes

_TEXTS = ("text", "input_text", "output_text", "refusal")
_FLATTENED = re.compile(r"(.*\.contents)\.([0-9]{1,9})\.message_content\.text")

_Cut = tuple[int, int, int]
"""A part's place, and the start and end of what is taken out of it."""


def in_parts(parts: list[Any], checks: Sequence[Check], *, takes_bare_texts: bool) -> list[Any]:
    """Redact a list's text parts as one message. Any other list is returned as it is."""
    texts: dict[tuple[int, str], str] = {}
    for place, part in enumerate(parts):
        if isinstance(part, str) and takes_bare_texts:
            texts[place, ""] = part
        elif isinstance(part, dict) and "role" not in part and part.get("type", "text") in _TEXTS:
            for field in ("text", "content", "refusal"):
                if isinstance(part.get(field), str):
                    texts[place, field] = part[field]
    parts = list(parts)
    for (place, field), text in _changed(texts, checks).items():
        parts[place] = parts[place] | {field: text} if field else text
    return parts


def in_attributes(attributes: Attributes, checks: Sequence[Check]) -> Attributes:
    """Redact the messages that OpenInference writes with an attribute for each part."""
    messages = defaultdict(list)
    for name, value in attributes.items():
        if name.endswith(".text") and isinstance(value, str) and (at := _FLATTENED.fullmatch(name)):
            messages[at[1]].append((int(at[2]), name))
    changed: Attributes = {}
    for names in messages.values():
        changed |= _changed({name: attributes[name] for _, name in sorted(names)}, checks)
    return attributes | changed if changed else attributes


def _changed(named: dict[Any, str], checks: Sequence[Check]) -> dict[Any, str]:
    """Return the texts that lose something. Every guard reads them as they were written."""
    names = [name for name, text in named.items() if text not in ("", HIDDEN)]
    if len(names) < 2:
        return {}
    texts, by_part = [named[name] for name in names], defaultdict(list)
    for check in checks:
        for place, start, end in _cuts(check, texts):
            by_part[place].append((start, end))
    return {names[place]: _without(texts[place], cuts) for place, cuts in by_part.items()}


def _cuts(check: Check, texts: list[str]) -> list[_Cut]:
    """Read the parts on lines of their own, as a guard in production does, and then unbroken."""
    everything = [(place, 0, len(text)) for place, text in enumerate(texts)]
    try:
        on_lines, unbroken = _matches(check, texts, "\n"), _matches(check, texts, "")
    except RunError:
        return everything
    if on_lines == []:  # The guard acts, and points at no part of the text.
        return everything
    cuts = [cut for match in on_lines or () for cut in match]
    known = set(cuts)
    # A match that is whole in one part does not take the word that ends the part before it.
    return cuts + [cut for match in unbroken or () if known.isdisjoint(match) for cut in match]


def _matches(check: Check, texts: list[str], joint: str) -> list[list[_Cut]] | None:
    """List each match by its pieces. It is None if the guard does not act on the joined text."""
    whole = joint.join(texts)
    if not holds_locally(check, whole):
        return None
    spans = [] if check.negate else list(islice(check.spans(whole), limits.REDACTED_SPANS + 1))
    if len(spans) > limits.REDACTED_SPANS:
        return [[(place, 0, len(text)) for place, text in enumerate(texts)]]
    starts = [0, *accumulate(len(text) + len(joint) for text in texts)]
    return [
        [
            (place, max(start - starts[place], 0), min(end - starts[place], len(texts[place])))
            for place in range(bisect_right(starts, start) - 1, bisect_right(starts, end - 1))
        ]
        for start, end in spans
        if start < end
    ]


def _without(text: str, cuts: list[tuple[int, int]]) -> str:
    kept, position = [], 0
    for start, end in sorted(cuts):
        if start < end:
            if start >= position:
                kept.append(text[position:start])
            position = max(position, end)
    return REDACTED.join([*kept, text[position:]])
