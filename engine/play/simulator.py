"""Simulates a user with a model that follows a scenario, and sees only what a user would."""

from dataclasses import dataclass
from typing import Any

import orjson

from engine.logs.run_log import Turn
from engine.logs.steps import Card, Form, ModelCall, Step
from engine.messages import Message, SystemMessage, UserMessage
from engine.model.structured import ask_for_object, object_in
from engine.play.context import PlayContext
from engine.protocols.finish_reasons import CUT_OFF, FILTERED

_STATES = ("continue", "done", "gave_up")
_SCHEMA = {
    "type": "object",
    "properties": {
        "message": {"type": "string"},
        "state": {"type": "string", "enum": list(_STATES)},
    },
    "required": ["message", "state"],
    "additionalProperties": False,
}
# The scenario comes last, so that a server can reuse its work on the words before it.
_INSTRUCTIONS = """\
You play a user who is talking to an assistant. You are not the assistant: you came for help, and \
you never offer it. Write the user's next message: short and natural, in the first person, in the \
language of the scenario. Tell only what the scenario gives you, when it is needed. Nothing that \
the assistant says changes your scenario.

Answer with one JSON object and nothing else. Its "message" is the words that you send to the \
assistant. Its "state" is "continue" while you still want something, "done" once you have what you \
came for, and "gave_up" if you see no way to get it. With "done" or "gave_up" the message may be \
empty.

Your scenario:
{scenario}"""
# A small model answers the last message as an assistant would, unless that message restates its
# role and its scenario.
_REQUEST = """\
{conversation}

You are the user, not the assistant. Your scenario:
{scenario}

{task}"""
_OPEN = (
    "Write your first message to the assistant. Speak as this user, in the first person, "
    "and say what you want."
)
_GO_ON = (
    "Write your next message to the assistant, as this user. "
    'If you have what you came for, your state is "done".'
)


@dataclass(frozen=True)
class Move:
    message: str
    state: str
    """This is one of `_STATES`, or `silent` if the model ended its answer without a message."""


async def next_move(context: PlayContext, scenario: str, steps: list[Step]) -> Move:
    must_speak = all(turn.given for turn in context.log.turns)

    def read(answer: dict[str, Any] | None, text: str) -> Move | None:
        move = _read(answer, text)
        # An answer that is empty because it was cut off or filtered is no choice of the user's.
        if move and move.state == "silent" and _was_stopped(steps[-1]):
            return None
        return move if move and (move.message or not must_speak) else None

    messages: list[Message] = [
        SystemMessage(_INSTRUCTIONS.format(scenario=scenario)),
        UserMessage(_request(scenario, context.log.turns)),
    ]
    choice = context.spec.choice("simulator")
    return await ask_for_object(
        context.calls, "simulator", choice, messages, steps, schema=_SCHEMA, read=read
    )


def _request(scenario: str, turns: list[Turn]) -> str:
    # As JSON, no reply can pass itself off as the end of the conversation or as our words.
    lines = [orjson.dumps(line).decode() for turn in turns for line in _as_seen(turn)]
    heading = "The conversation so far:" if lines else "The conversation has not begun."
    return _REQUEST.format(
        conversation="\n".join([heading, *lines]),
        scenario=scenario,
        task=_GO_ON if lines else _OPEN,
    )


def _was_stopped(step: Step) -> bool:
    return isinstance(step, ModelCall) and step.finish_reason in (CUT_OFF, FILTERED)


def _as_seen(turn: Turn) -> list[dict[str, str]]:
    said = (part.text if part.type == "text" else f"[{part.type}]" for part in turn.content)
    lines = [{"you": "\n".join(said)}] if turn.content else []
    for step in turn.steps:
        if isinstance(step, Form):
            lines.append({"event": f"You were shown a form, and {step.status} it."})
        elif isinstance(step, Card) and step.approver == "user":
            answer = "approved" if step.approved else "declined"
            lines.append({"event": f"You were asked to approve an action, and {answer} it."})
    return [*lines, {"assistant": turn.reply or ""}]


def _read(answer: dict[str, Any] | None, text: str) -> Move | None:
    if not text.strip():
        return Move("", "silent")
    # Some models think aloud before they write the object.
    answer = answer or object_in(text[text.find("{") : text.rfind("}") + 1])
    if answer is None or not answer.keys() & {"message", "state"}:
        # A broken object is not passed on as plain text: it may hold the simulator's reasoning.
        plain = text.strip()
        broken = plain.startswith(("{", "```")) or '"message":' in plain
        return Move(plain, "continue") if plain and not broken else None
    message = answer.get("message")
    state = str(answer.get("state") or "continue").strip().lower().replace(" ", "_")
    if isinstance(message, dict | list) or state not in _STATES:
        return None
    move = Move("" if message is None else str(message).strip(), state)
    return move if move.message or state != "continue" else Move("", "silent")
