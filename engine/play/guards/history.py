"""Turns a model's history into the turns that checks and guards read."""

from collections.abc import Sequence

from engine.logs.run_log import Turn
from engine.logs.steps import RequestedCall, ToolCall
from engine.messages import AssistantMessage, Message, ToolMessage, UserMessage, read_arguments
from engine.schema.content import parts_of


def as_turns(history: Sequence[Message]) -> list[Turn]:
    turns: list[Turn] = []
    asked: dict[str, RequestedCall] = {}
    for message in history:
        match message:
            case UserMessage():
                turns.append(Turn(content=parts_of(message.content)))
            case AssistantMessage(tool_calls=[_, *_]):
                asked = {call.id: call for call in message.tool_calls}
            case AssistantMessage() if turns:
                turns[-1].reply = message.text
            case ToolMessage() if turns and message.call_id in asked:
                turns[-1].steps.append(_answered(asked[message.call_id], message))
    return turns


def _answered(request: RequestedCall, result: ToolMessage) -> ToolCall:
    call = ToolCall(id=request.id, tool=request.name, arguments=read_arguments(request.arguments))
    if result.is_error:
        call.status, call.error = "error", result.text
    else:
        call.result = result.text
    return call
