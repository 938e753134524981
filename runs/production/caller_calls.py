"""Puts the provider's own messages back into a history that a caller of chat/completions sends.

A caller sees each of its tool calls alone, under an id of ours. The provider may refuse that id,
or demand the reasoning that came with the call, so it gets the message that it wrote.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from uuid import UUID

from engine.logs.steps import RequestedCall
from engine.messages import (
    AssistantMessage,
    Message,
    ToolMessage,
    UserMessage,
    from_stored,
    read_arguments,
)
from engine.protocols.base import short_call_id
from runs.models import Conversation, Exchange
from workspaces.db.bulk import chunks

_CALL_ID = re.compile(r"call_([0-9a-f]{32})")


def call_id(exchange_id: UUID) -> str:
    return f"call_{exchange_id.hex}"


def exchange_id_in(call_id: str) -> UUID | None:
    """Return the id of the pause that a call's id names, if the id is one of ours."""
    ours = _CALL_ID.fullmatch(call_id)
    return UUID(ours[1]) if ours else None


@dataclass
class _Step:
    """Holds one of the provider's messages that called tools, and their results by id."""

    message: AssistantMessage
    results: dict[str, str] = field(default_factory=dict)
    matched: set[str] = field(default_factory=set)


def with_providers_messages(workspace_id: UUID, slug: str, history: list[Message]) -> list[Message]:
    """Replace each call of ours by its original. The results stay as the caller gives them."""
    ours = {call.id: pause for call in _calls(history) if (pause := exchange_id_in(call.id))}
    if not ours:
        return history
    steps = _steps_by_exchange(workspace_id, slug, list(ours.values()))
    given = {each.call_id: each.text for each in history if isinstance(each, ToolMessage)}
    restored: list[Message | _Step] = []
    replaced: set[str] = set()
    for message in history:
        match message:
            case AssistantMessage(tool_calls=[call]) if call.id in ours and call.id in given:
                if found := _find(call, steps.get(ours[call.id], [])):
                    step, original_id = found
                    restored += [] if step.matched else [step]
                    step.matched.add(original_id)
                    step.results[original_id] = given[call.id]
                    replaced.add(call.id)
                    continue
            case ToolMessage() if message.call_id in replaced:
                continue
        restored.append(_with_short_ids(message, ours))
    return [message for each in restored for message in _messages_of(each)]


def _calls(history: list[Message]) -> Iterator[RequestedCall]:
    return (c for each in history if isinstance(each, AssistantMessage) for c in each.tool_calls)


def _steps_by_exchange(workspace_id: UUID, slug: str, ids: list[UUID]) -> dict[UUID, list[_Step]]:
    """Read only the conversations' rows, since each keeps its last turn there."""
    conversation_of: dict[UUID, UUID] = {}
    for some in chunks(ids):
        exchanges = Exchange.objects.by_id(workspace_id, some).filter(assistant__slug=slug)
        conversation_of |= dict(exchanges.values_list("id", "conversation_id"))
    steps: dict[UUID, list[_Step]] = {}
    for some in chunks(list(set(conversation_of.values()))):
        rows = Conversation.objects.by_id(workspace_id, some).filter(source="api")
        for conversation_id, state in rows.values_list("id", "state"):
            steps[conversation_id] = _steps_in(from_stored(state["history"] if state else []))
    return {exchange: steps.get(owner, []) for exchange, owner in conversation_of.items()}


def _steps_in(history: list[Message]) -> list[_Step]:
    """Return the steps of the last turn."""
    steps: list[_Step] = []
    for message in history:
        if isinstance(message, UserMessage):
            steps = []
        elif isinstance(message, AssistantMessage) and message.tool_calls:
            steps.append(_Step(message))
        elif isinstance(message, ToolMessage) and steps:
            steps[-1].results[message.call_id] = message.text
    return steps


def _find(call: RequestedCall, steps: list[_Step]) -> tuple[_Step, str] | None:
    wanted = call.name, read_arguments(call.arguments)
    for step in steps:
        for original in step.message.tool_calls:
            is_same = (original.name, read_arguments(original.arguments)) == wanted
            if is_same and original.id not in step.matched:
                return step, original.id
    return None


def _with_short_ids(message: Message, ours: dict[str, UUID]) -> Message:
    """Give a call whose original is gone an id that every provider accepts."""
    if isinstance(message, ToolMessage) and message.call_id in ours:
        return replace(message, call_id=short_call_id(message.call_id))
    if isinstance(message, AssistantMessage) and message.tool_calls:
        calls = [
            call.model_copy(update={"id": short_call_id(call.id)}) if call.id in ours else call
            for call in message.tool_calls
        ]
        return replace(message, tool_calls=calls)
    return message


def _messages_of(each: Message | _Step) -> list[Message]:
    if not isinstance(each, _Step):
        return [each]
    return [each.message, *(ToolMessage(*result) for result in each.results.items())]
