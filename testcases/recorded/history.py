"""Makes turns of another app's messages, and a recording of those turns."""

from collections.abc import Sequence
from typing import Any

from engine import limits
from engine.formats.json_text import read_json
from engine.grading.checks.running import REDACTED
from engine.logs.run_log import Turn
from engine.logs.steps import RequestedCall, ToolCall
from engine.messages import AssistantMessage, Message, ToolMessage, UserMessage, read_arguments
from engine.schema.content import parts_of, text_of
from engine.templates import texts_in
from engine.wording import counted
from testcases.recorded.recording import Recording

_HOLDS_MARKS = (
    f"A guard took text out of the conversation, so the case has {REDACTED} in its place, and "
    "expects nothing of those values. If the assistant needs one, put a made-up value in the case."
)


def turns_of_messages(messages: Sequence[Message]) -> list[Turn]:
    """Make a turn of each user's message. A call that got no result is `waiting`."""
    turns: list[Turn] = []
    asked: dict[str, ToolCall] = {}
    for message in messages:
        match message:
            case UserMessage() if turns and not (turns[-1].steps or turns[-1].final_action):
                turns[-1].content = [*turns[-1].content, *parts_of(message.content)]
            case UserMessage():
                turns.append(Turn(content=parts_of(message.content)))
            case AssistantMessage(tool_calls=[_, *_]) if turns:
                calls = list(map(_unanswered, message.tool_calls))
                asked |= {call.id: call for call in calls}
                turns[-1].steps += calls
            case AssistantMessage() if turns:
                turns[-1].reply, turns[-1].final_action = message.text, "answered"
            case ToolMessage() if call := asked.pop(message.call_id, None):
                call.status, call.result = "ok", tool_result(message.text)
    return turns


def _unanswered(request: RequestedCall) -> ToolCall:
    arguments = read_arguments(request.arguments)
    return ToolCall(
        id=request.id, tool=request.name, arguments=arguments, status="waiting", mode="reported"
    )


def tool_result(text: str) -> Any:
    try:
        value = read_json(text)
    except ValueError:
        return text
    return value if isinstance(value, dict | list) else text


def as_history(turns: Sequence[Turn]) -> list[Turn]:
    """Mark the turns as given. The last that is returned holds what has no reply yet.

    In a case, a message with no reply would be asked, so it joins the next.
    """
    given, waiting = [], Turn()
    for turn in turns:
        waiting.content += turn.content
        waiting.steps += turn.steps
        if turn.reply and turn.reply.strip():
            waiting.reply, waiting.given = turn.reply, True
            given.append(waiting)
            waiting = Turn()
    return [*given, waiting]


def outside_recording(earlier: Sequence[Turn], played: Sequence[Turn]) -> Recording:
    """Record turns that another app played, with as many `earlier` ones as a case can hold."""
    *given, unanswered = as_history(earlier)
    first = played[0].model_copy(update={"content": [*unanswered.content, *played[0].content]})
    turns = [*given, first, *played[1:]]
    recording = Recording(turns[-limits.CONVERSATION_TURNS :], {}, True, is_from_outside=True)
    if (dropped := len(turns) - limits.CONVERSATION_TURNS) > 0:
        recording.warnings.append(
            f"A case holds {limits.CONVERSATION_TURNS} turns. "
            f"Left out: the first {counted(dropped, 'turn')}."
        )
    if any(REDACTED in text for turn in recording.turns for text in _texts(turn)):
        recording.warnings.append(_HOLDS_MARKS)
    return recording


def _texts(turn: Turn) -> list[str]:
    calls = [[step.arguments, step.result] for step in turn.steps if isinstance(step, ToolCall)]
    return [text_of(turn.content), *texts_in(calls)]
