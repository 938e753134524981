"""Explains why a run did not do something that it was expected to do."""

from collections.abc import Iterator
from itertools import islice

from engine.logs.run_log import Turn
from engine.logs.steps import Card, Form, ToolCall
from engine.schema.tools import SAVE, SHOW_FORM
from engine.wording import clip, sentence

_TOLD = 3


def causes(turns: list[Turn], tool: str) -> list[str]:
    """Say why a call to `tool` did not succeed, and then which guards blocked a message."""
    found = dict.fromkeys([*_of_tool(turns, tool), *blocks(turns)])
    return list(islice(found, _TOLD))


def blocks(turns: list[Turn]) -> Iterator[str]:
    message = "the message" if len(turns) == 1 else "a message"
    for turn in turns:
        for guard in turn.guards:
            if guard.action == "block":
                yield f"The guard {guard.name} blocked {message}."


def _of_tool(turns: list[Turn], tool: str) -> Iterator[str]:
    steps = [step for turn in turns for step in turn.steps]
    saves = tool.startswith(SAVE)
    for step in steps:
        if isinstance(step, Card) and step.tool == tool and step.approved is False:
            why = ", because the case does not name it in approve" if step.by_default else ""
            yield f"The approval card for {tool} was declined{why}."
        elif isinstance(step, Form) and step.status == "declined" and (saves or tool == SHOW_FORM):
            yield _with_reason("The form was declined", step.reason)
        elif isinstance(step, ToolCall) and step.tool == tool:
            if step.status == "refused":
                yield _with_reason(f"The call to {tool} was refused", step.error)
            elif step.status == "error":
                yield _with_reason(f"The call to {tool} was answered with an error", step.error)
            elif step.status == "waiting":
                yield f"The call to {tool} was still waiting for an answer."


def _with_reason(what: str, reason: str | None) -> str:
    return sentence(f"{what}: {clip(reason)}" if reason else what)
