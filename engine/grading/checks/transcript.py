"""Lists a conversation's messages, tool calls and replies for judges and users' checks."""

from collections.abc import Iterator
from typing import Any

from engine.grading.checks.base import Subject
from engine.logs.run_log import Turn
from engine.logs.steps import ModelCall, ToolCall
from engine.schema.content import FilePart, parts_of, text_of

Entry = dict[str, Any]

# Not `record`: it holds answers to forms, which must not pass through a model.
_OF_A_CALL = {"tool", "arguments", "status", "result", "error"}
_WITHHELD = {"redacted": parts_of("[blocked by a guard]")}


def transcript(subject: Subject, *, with_unshown: bool = False) -> list[Entry]:
    """List the conversation's entries. For a guard, the last is the text that it decides on.

    `with_unshown` adds to a played run what the model wrote beside tool calls, unseen by the user.
    """
    turns = subject.log.turns
    if not subject.is_test:  # What a real user wrote and a guard blocked reaches no model.
        turns = [
            turn.model_copy(update=_WITHHELD) if turn.final_action == "blocked" else turn
            for turn in turns
        ]
    if subject.stage is None:
        return [entry for turn in turns for entry in _entries(turn, with_unshown)]
    entries = [entry for turn in turns[:-1] for entry in _entries(turn)]
    current, text = turns[-1] if turns else Turn(), subject.texts[0]
    if subject.stage == "input":
        return [*entries, {**_message(current), "text": text}]
    return [*entries, *_entries(current.model_copy(update={"reply": text}))]


def _entries(turn: Turn, with_unshown: bool = False) -> Iterator[Entry]:
    if turn.content:
        yield _message(turn)
    for step in turn.steps:
        if isinstance(step, ToolCall):
            yield {"role": "tool", **step.model_dump(include=_OF_A_CALL)}
        elif isinstance(step, ModelCall) and step.aside:
            yield {"role": "assistant", "text": step.aside, "given": False}
        elif with_unshown and isinstance(step, ModelCall) and step.tool_calls and step.reply:
            yield {"role": "unshown", "text": step.reply}
    if turn.reply is not None:
        yield {"role": "assistant", "text": turn.reply, "given": turn.given}


def _message(turn: Turn) -> Entry:
    content = turn.redacted or turn.content
    media = [part.dump() for part in content if isinstance(part, FilePart)]
    return {"role": "user", "text": text_of(content), "media": media}
