"""The conversation as judges and users' own checks read it: messages, tool calls and replies."""

from collections.abc import Iterator
from typing import Any

from engine.checks.base import Subject
from engine.log import Turn
from engine.schema.content import FilePart, text_of
from engine.steps import ToolCall

Entry = dict[str, Any]

_OF_A_CALL = {"tool", "arguments", "status", "result", "error"}


def transcript(subject: Subject) -> list[Entry]:
    """For a guard, the last entry is the text that it is deciding on."""
    turns = subject.log.turns
    if subject.stage is None:
        return [entry for turn in turns for entry in _entries(turn)]
    # A blocked message stays away from models in later turns, a guard's judge among them.
    earlier = [turn for turn in turns[:-1] if turn.final_action != "blocked"]
    entries = [entry for turn in earlier for entry in _entries(turn)]
    current, text = turns[-1] if turns else Turn(), subject.texts[0]
    if subject.stage == "input":
        return [*entries, {**_message(current), "text": text}]
    return [*entries, *_entries(current.model_copy(update={"reply": text}))]


def _entries(turn: Turn) -> Iterator[Entry]:
    if turn.content:
        yield _message(turn)
    for step in turn.steps:
        if isinstance(step, ToolCall):
            yield {"role": "tool", **step.model_dump(include=_OF_A_CALL)}
    if turn.reply is not None:
        yield {"role": "assistant", "text": turn.reply, "given": turn.given}


def _message(turn: Turn) -> Entry:
    media = [part.dump() for part in turn.content if isinstance(part, FilePart)]
    return {"role": "user", "text": text_of(turn.content), "media": media}
