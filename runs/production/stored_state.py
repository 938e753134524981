"""Reads and writes a conversation's state, and the history that its caller gave.

Each request to chat/completions starts a conversation that repeats the one before, so these
conversations keep their earlier messages in shared segments.
"""

from typing import Any
from uuid import UUID

from engine.play.history import Message
from engine.play.state import State, count_turns
from runs.histories import SHORTEST_SHARED, histories, store_history
from runs.models import Conversation
from workspaces.errors import NotFound


def given_of(conversation: Conversation) -> list[Message]:
    return [*_shared(conversation, conversation.given_history_id), *conversation.given]


def state_of(conversation: Conversation) -> State:
    if conversation.state is None:
        given = given_of(conversation)
        return State(history=given, turns=count_turns(given), screened=not given)
    history = _shared(conversation, conversation.state_history_id) + conversation.state["history"]
    return State.model_validate(conversation.state | {"history": history})


def given_columns(conversation: Conversation, given: list[Message]) -> dict[str, Any]:
    segment, rest = _share(conversation, given, len(given))
    return {"given": rest, "given_history_id": segment}


def state_columns(conversation: Conversation, state: State) -> dict[str, Any]:
    segment = None
    if conversation.given or conversation.given_history_id:
        # The last turn stays in the row, since the caller never saw its tool calls to repeat them.
        users = [place for place, message in enumerate(state.history) if message["role"] == "user"]
        segment, rest = _share(conversation, state.history, max(users, default=0))
        state = state.model_copy(update={"history": rest})
    return {"state": state.model_dump_json().encode(), "state_history_id": segment}


def _share(
    conversation: Conversation, messages: list[Message], count: int
) -> tuple[UUID | None, list[Message]]:
    """Return the segment that holds the first `count` messages, and the messages after it."""
    if count < SHORTEST_SHARED:
        return None, messages
    owners = conversation.workspace_id, conversation.assistant_id
    return store_history(*owners, messages[:count]), messages[count:]


def _shared(conversation: Conversation, segment: UUID | None) -> list[Message]:
    if segment is None:
        return []
    found = histories(conversation.workspace_id, [segment])
    if segment not in found:
        raise NotFound("There is no such conversation.")
    return found[segment]
