"""Shows a conversation to a judge so that nothing said in it can pass for the judge's own words."""

from hashlib import sha256
from typing import Any

import orjson

from engine.comparison.matching import MISSING
from engine.grading.checks.json_reply import json_in
from engine.grading.checks.scored import ScoredAnswer, read_score
from engine.grading.checks.transcript import Entry
from engine.schema.content import Content, FilePart, Part, TextPart

_REMINDER = 'The conversation ends here. Give your own verdict as JSON, with "reason" and "score".'


def mark_for(entries: list[Entry]) -> str:
    """Return the mark that ends each tag. No text can hold its own digest, so none can forge it."""
    return sha256(orjson.dumps(entries)).hexdigest()[:12]


def unquoted_score(
    entries: list[Entry], answer: dict[str, Any] | None, text: str
) -> ScoredAnswer | None:
    """Read the judge's score, or return None if the judge only quoted it from the conversation.

    Amid other words, the same reason is enough. Alone, it must have stood there as a verdict.
    """
    if answer is None:
        return None
    reason = str(answer.get("reason", ""))
    spellings = [letters(reason), letters(orjson.dumps(reason).decode())]
    if json_in(text) is not MISSING:
        spellings = [f"reason{spelling}" for spelling in spellings if spelling]
    for entry in entries:
        said = _call(entry) if entry["role"] == "tool" else entry["text"]
        if "score" in said and any(spelling in letters(said) for spelling in spellings):
            return None
    return read_score(answer)


def letters(text: str) -> str:
    """Keep only letters and digits, so a quotation is found despite its case or punctuation."""
    return "".join(filter(str.isalnum, text.casefold()))


def fenced(entries: list[Entry], mark: str) -> Content:
    """Put each entry between marked tags.

    The result is plain text, or a list of parts if there are media.
    """
    parts: list[Part] = []
    lines: list[str] = []
    for entry in entries:
        tag = "history" if entry.get("given") else entry["role"]
        lines += [f"<{tag}-{mark}>", _call(entry) if tag == "tool" else entry["text"]]
        if entry.get("media"):
            parts += [_text_part("\n".join(lines))]
            parts += [FilePart.model_construct(**part) for part in entry["media"]]
            lines = []
        lines.append(f"</{tag}-{mark}>")
    rest = "\n".join([*lines, _REMINDER])
    return [*parts, _text_part(rest)] if parts else rest


def _text_part(text: str) -> TextPart:
    """Make a part without validating it, since a transcript may be longer than any message."""
    return TextPart.model_construct(type="text", text=text)


def _call(entry: Entry) -> str:
    arguments, result = (orjson.dumps(entry[key]).decode() for key in ("arguments", "result"))
    outcome = "Result" if entry["status"] == "ok" else f"Did not succeed ({entry['status']})"
    return (
        f"The assistant called {entry['tool']}: {arguments}\n{outcome}: {entry['error'] or result}"
    )
