"""The routes that read conversations, and list the cards that wait for an operator."""

from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from api.paging import Paging, page, page_of
from api.resource import Resource, Shape, operation
from engine.logs.run_log import Pending
from engine.schema.content import Part
from runs.models import Exchange
from runs.production.pauses import brought_up_to_date
from runs.production.reading import SaidTurn, find_conversation, operator_cards, turns_of
from runs.production.results import Failure, TurnResult


class SaidTurnOut(Shape):
    run: UUID
    content: list[Part]
    reply: str | None = None
    final_action: Literal["answered", "blocked"] | None = None
    error: Failure | None = None
    """Set if the turn failed. The assistant then remembers nothing of it."""
    created_at: datetime


class ConversationOut(Shape):
    id: UUID
    assistant: str
    source: Literal["api", "bench", "trace"]
    version: Literal["published", "draft"] | int
    status: Literal["idle", "running", "waiting"]
    pending: Pending | None
    turns: list[SaidTurnOut]
    created_at: datetime


class ApprovalOut(Shape):
    conversation_id: UUID
    run: UUID
    assistant: str
    pending: Pending
    created_at: datetime
    expires_at: datetime


class OneConversation(Resource):
    @operation("invoke", "read", "write", returns=ConversationOut)
    def get(self, id: UUID) -> Any:
        """Read a conversation, as its caller saw it

        Prompts and tools' results are only in the turns' runs, which need `read`.
        """
        conversation = brought_up_to_date(find_conversation(self.actor, id))
        turns, version = turns_of(conversation), conversation.version
        waiting = [turn.result.pending for turn in turns if turn.result and turn.open_until]
        return ConversationOut.model_validate(
            {
                **{name: getattr(conversation, name) for name in ("id", "source", "status")},
                "assistant": conversation.assistant.slug,
                "version": int(version) if version.isdecimal() else version,
                "pending": waiting[-1] if waiting else None,
                "turns": [self._turn(turn) for turn in turns],
                "created_at": conversation.created_at,
            }
        )

    def _turn(self, turn: SaidTurn) -> SaidTurnOut:
        shown = SaidTurnOut.model_validate(turn)
        if result := turn.result:
            shown.reply, shown.final_action = result.content, result.final_action
            shown.error = result.failure_for(self.actor)
        return shown


class Approvals(Resource):
    @operation("read", "write", query=Paging, returns=page_of(ApprovalOut))
    def get(self, query: Paging) -> Any:
        """List the cards that wait for an operator, oldest first

        Answer one at `conversations/{id}/answer`.
        """
        cards = operator_cards(self.workspace_id)
        return page(self, cards, query, lambda found: map(_approval, found))


def _approval(pause: Exchange) -> ApprovalOut:
    return ApprovalOut.model_validate(
        {
            **dict(TurnResult.model_validate(pause.outcome)),
            "assistant": pause.assistant.slug,
            "created_at": pause.created_at,
            "expires_at": pause.open_until,
        }
    )
