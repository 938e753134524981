"""Finds conversations, their turns, and the cards that wait for an operator."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from assistants.models import Assistant
from engine import limits
from engine.logs.run_log import Turn
from engine.schema.content import Part
from runs.models import Conversation, Exchange
from runs.production.results import TurnResult
from workspaces.actors import Actor
from workspaces.db.lookups import owned_row
from workspaces.errors import Conflict, NotFound


@dataclass
class SaidTurn:
    """Holds a turn as its caller saw it. Its steps are in its run's log."""

    run: UUID
    content: list[Part]
    real_tools: bool
    created_at: datetime
    result: TurnResult | None = None
    """This is None while the turn is being played."""
    open_until: datetime | None = None
    """The turn's pending item expires at this time."""


def find_conversation(actor: Actor, id: UUID) -> Conversation:
    conversation = owned_row(Conversation, actor.workspace.id, id=id)
    check_access(actor, conversation)
    conversation.assistant = owned_row(Assistant, actor.workspace.id, id=conversation.assistant_id)
    return conversation


def check_access(actor: Actor, conversation: Conversation, *, to_call: bool = False) -> None:
    """Refuse access if needed. The scope `invoke` alone opens neither the bench nor the draft."""
    is_public = conversation.source == "api" and conversation.version != "draft"
    if not is_public and actor.scopes.isdisjoint({"read", "write"}):
        raise NotFound("There is no such conversation.")
    if to_call and conversation.source == "trace":
        raise Conflict("This conversation came from traces, so it can only be read.", "traced")
    if to_call:
        actor.require(*(("invoke", "write") if is_public else ("write",)))


def conversations_of(assistant: Assistant, source: str) -> QuerySet[Conversation]:
    """Select the conversations from `source`, which is `api` or `bench`, newest first."""
    rows = Conversation.objects.of(assistant.workspace_id)
    return rows.filter(assistant=assistant, source=source).defer("state", "given").order_by("-id")


def exchanges_of(conversation: Conversation) -> QuerySet[Exchange]:
    return Exchange.objects.of(conversation.workspace_id).filter(conversation=conversation)


def turns_of(conversation: Conversation) -> list[SaidTurn]:
    """List the conversation's turns, oldest first, including those that failed."""
    turns: dict[UUID, SaidTurn] = {}
    exchanges = exchanges_of(conversation)
    if conversation.source == "trace":  # An application may give all its traces one session.
        latest = exchanges.order_by("-id").values_list("id", flat=True)[: limits.SESSION_TURNS]
        exchanges = Exchange.objects.by_id(conversation.workspace_id, latest)
    for exchange in exchanges.defer("bookmark").order_by("created_at", "id"):
        # A trace never pauses, but its one run may hold several turns.
        key = exchange.id if conversation.source == "trace" else exchange.run_id
        if key not in turns:
            content = Turn(content=exchange.content or []).content
            turn = SaidTurn(exchange.run_id, content, exchange.real_tools, exchange.created_at)
            turns[key] = turn
        turn = turns[key]
        turn.real_tools |= exchange.real_tools
        turn.result, turn.open_until = result_of(exchange), exchange.open_until
    return list(turns.values())


def result_of(exchange: Exchange) -> TurnResult | None:
    return None if exchange.outcome is None else TurnResult.model_validate(exchange.outcome)


def operator_cards(workspace_id: UUID) -> QuerySet[Exchange]:
    """Select the turns that wait for an operator, oldest first. `result_of` gives each card."""
    paused = Exchange.objects.of(workspace_id).filter(
        for_operator=True, open_until__isnull=False, open_until__gt=timezone.now()
    )
    return paused.select_related("assistant").defer("content", "bookmark").order_by("id")
