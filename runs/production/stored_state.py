"""Reads and writes a conversation's state, and the history that its caller gave.

Each request to chat/completions starts a conversation that repeats the one before, so these
conversations keep their earlier messages in shared segments.
"""

from typing import Any
from uuid import UUID

from engine.messages import Message, StoredMessage, from_stored, to_stored, user_places
from engine.play.state import State
from runs.histories import SHORTEST_SHARED, histories, store_history
from runs.models import Conversation
from workspaces.errors import NotFound


def given_of(conversation: Conversation) -> list[Message]:
    return from_stored(_shared(conversation, conversation.given_history_id) + conversation.given)


def state_of(conversation: Conversation) -> State:
    if conversation.state is None:
        return State.from_history(given_of(conversation))
    history = _shared(conversation, conversation.state_history_id) + conversation.state["history"]
    return State.model_validate(conversation.state | {"history": history})


def given_columns(conversation: Conversation) -> dict[str, Any]:
    segment = _share(conversation, conversation.given)
    return {"given": [] if segment else conversation.given, "given_history_id": segment}


def state_columns(conversation: Conversation, state: State) -> dict[str, Any]:
    segment = None
    if conversation.given or conversation.given_history_id:
        # The last turn stays in the row, since the caller never saw its tool calls to repeat them.
        last_turn = max(user_places(state.history), default=0)
        if segment := _share(conversation, to_stored(state.history[:last_turn])):
            state = state.model_copy(update={"history": state.history[last_turn:]})
    return {"state": state.model_dump_json().encode(), "state_history_id": segment}


def _share(conversation: Conversation, messages: list[StoredMessage]) -> UUID | None:
    """Return the segment that holds these messages, or None if they are too few to share."""
    if len(messages) < SHORTEST_SHARED:
        return None
    return store_history(conversation.workspace_id, conversation.assistant_id, messages)


def _shared(conversation: Conversation, segment: UUID | None) -> list[StoredMessage]:
    if segment is None:
        return []
    found = histories(conversation.workspace_id, [segment])
    if segment not in found:
        raise NotFound("There is no such conversation.")
    return found[segment]
