"""An attached process's side: it takes turns and answers them. A turn is played at most once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from pydantic import Field

from engine import limits
from engine.schema.answers import AgentAnswer
from engine.schema.base import Strict
from runs.agents.attachments import present, serving
from runs.models import AgentTurn, Attachment, Result, Run
from workspaces.db.locks import locked
from workspaces.ids import new_id

LONGEST_POLL_SECONDS = limits.AGENT_SILENCE_SECONDS / 3


class Poll(Strict):
    room: int = Field(1, ge=0, le=limits.AGENT_CONCURRENCY)
    """How many turns to hand out at most. With 0, the request is only a sign of life."""
    holding: list[UUID] = Field([], max_length=10 * limits.AGENT_CONCURRENCY)
    """The turns that the process has, and whose answers the server has not yet confirmed. Any
    other that it was given is taken to be lost on the way, and is sent again."""
    wait: float = Field(0, ge=0, le=LONGEST_POLL_SECONDS)
    """Seconds to wait for a turn."""


class Answer(AgentAnswer):
    id: UUID
    """The turn's."""


class Answers(Strict):
    answers: list[Answer] = Field(max_length=limits.AGENT_CONCURRENCY)


@dataclass
class Delivery:
    turns: list[dict[str, Any]]
    dropped: list[UUID]


def begin_poll(attachment: Attachment) -> None:
    attachment.poll_id = new_id()
    _row(attachment).update(poll_id=attachment.poll_id, seen_at=timezone.now())


def look(attachment: Attachment, poll: Poll) -> Delivery | None:
    """None while there is nothing to tell. It writes only when there is a turn to take."""
    attached = list(present(attachment.workspace_id, attachment.assistant_id))
    if not any(one.poll_id == attachment.poll_id for one in attached):
        return Delivery([], [])
    held = dict(_turns(attachment).filter(taken_by=attachment.id).values_list("id", "answered"))
    holding = set(poll.holding)
    lost = [id for id, answered in held.items() if not answered and id not in holding]
    given = lost[: poll.room] or _take(attachment, attached, poll.room)
    dropped = [id for id in poll.holding if id not in held]
    if not given and not dropped:
        return None
    rows = AgentTurn.objects.by_id(attachment.workspace_id, given).values_list("id", "request")
    return Delivery([{"id": id, **request} for id, request in rows], dropped)


def store_answers(attachment: Attachment, answers: Sequence[Answer]) -> list[UUID]:
    """The ids of the turns that took an answer: the first one, from the process that has them."""
    stored = []
    with transaction.atomic():
        for answer in sorted(answers, key=lambda answer: answer.id):
            turn = AgentTurn.objects.by_id(attachment.workspace_id, [answer.id])
            body = answer.model_dump_json(exclude={"id"}).encode()
            if turn.filter(taken_by=attachment.id, answered=False).update(
                answered=True, answer=body
            ):
                stored.append(answer.id)
        _row(attachment).update(busy_at=timezone.now())
    return stored


def _take(attachment: Attachment, attached: Sequence[Attachment], room: int) -> list[UUID]:
    mine = Q(pk__in=[])
    for revision in (attachment.revision, ""):
        able = serving(attached, revision)
        if attachment in able:
            others = [one.id for one in able if one != attachment]
            mine |= Q(revision=revision) & ~Q(kept_for__in=others)
    # Conversations that are under way go first, so that none runs out of time behind new ones.
    free = _turns(attachment).filter(mine, taken_by=None, lease_until__gt=timezone.now())
    free = free.order_by("-number", "id")
    if not room or not free.exists():
        return []
    workspace_id = attachment.workspace_id
    with transaction.atomic() if attachment.counts_at_gate else locked(workspace_id):
        rows = free.select_for_update(skip_locked=True).values_list("id", "run_id", "size")
        taken: dict[UUID, UUID] = {}
        total = 0
        for id, run_id, size in rows[:room]:
            total += size
            if total <= limits.AGENT_TURN_BYTES:
                taken[id] = run_id
        AgentTurn.objects.by_id(workspace_id, taken).update(taken_by=attachment.id)
        if not attachment.counts_at_gate:
            results = Run.objects.by_id(workspace_id, taken.values()).values_list("result_id")
            Result.objects.by_id(workspace_id, [id for (id,) in results]).update(trusted=False)
    return list(taken)


def _turns(attachment: Attachment) -> QuerySet[AgentTurn]:
    return AgentTurn.objects.of(attachment.workspace_id).filter(
        assistant_id=attachment.assistant_id
    )


def _row(attachment: Attachment) -> QuerySet[Attachment]:
    return Attachment.objects.by_id(attachment.workspace_id, [attachment.id])
