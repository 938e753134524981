"""Hands requests to attached processes and stores their answers. Each is handled at most once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from pydantic import Field

from engine import limits
from engine.schema.answers import AgentAnswer
from engine.schema.base import Label, Strict
from runs.agents.attachments import able_to_serve, attached_to
from runs.models import AgentTurn, Attachment, Result, Run
from workspaces.db.locks import locked
from workspaces.ids import new_id

LONGEST_POLL_SECONDS = limits.AGENT_SILENCE_SECONDS / 3
_NEEDS = ("agent", "sandbox", "agent,sandbox", "checks")


class Poll(Strict):
    room: int = Field(1, ge=0, le=limits.AGENT_CONCURRENCY)
    """At most this many turns and calls are handed out. With 0, the poll is a sign of life."""
    holding: list[UUID] = Field([], max_length=10 * limits.AGENT_CONCURRENCY)
    """The process has these turns and calls, and the server has not yet confirmed their answers.
    Any other that it was given is taken to be lost on the way, and is sent again."""
    wait: float = Field(0, ge=0, le=LONGEST_POLL_SECONDS)
    """The poll waits this many seconds for something to hand out."""
    sandboxes: list[Label] = Field([], max_length=limits.SANDBOXES_PER_POLL)
    """The process holds sandboxes for these values of `run`, and asks which it may discard."""
    finishing: bool = False
    """The process is leaving, so it gets only the requests of runs whose sandbox it holds."""


class Answer(AgentAnswer):
    id: UUID
    """This is the id of the turn or the call."""


class Answers(Strict):
    answers: list[Answer] = Field(max_length=limits.AGENT_CONCURRENCY)


@dataclass
class Delivery:
    turns: list[dict[str, Any]] = field(default_factory=list)
    calls: list[dict[str, Any]] = field(default_factory=list)
    dropped: list[UUID] = field(default_factory=list)
    abandoned_sandboxes: list[str] = field(default_factory=list)


def begin_poll(attachment: Attachment) -> None:
    attachment.poll_id = new_id()
    _row(attachment).update(poll_id=attachment.poll_id, seen_at=timezone.now())


def fetch(attachment: Attachment, poll: Poll) -> Delivery | None:
    """Take requests, or return None if there is no news. It writes only when it takes one."""
    attached = list(attached_to(attachment.workspace_id, attachment.assistant_id))
    if not any(one.poll_id == attachment.poll_id for one in attached):
        return Delivery()
    held = dict(_turns(attachment).filter(taken_by=attachment.id).values_list("id", "answered"))
    holding = set(poll.holding)
    lost = [id for id, answered in held.items() if not answered and id not in holding]
    given = lost[: poll.room] or _take(attachment, attached, poll)
    dropped = [id for id in poll.holding if id not in held]
    if not given and not dropped:
        return None
    rows = AgentTurn.objects.by_id(attachment.workspace_id, given).values_list("id", "request")
    delivery = Delivery(dropped=dropped)
    for id, request in rows:
        (delivery.calls if "type" in request else delivery.turns).append({"id": id, **request})
    return delivery


def store_answers(attachment: Attachment, answers: Sequence[Answer]) -> list[UUID]:
    """Store the first answer to each request that this process holds, and return their ids."""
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


def _take(attachment: Attachment, attached: Sequence[Attachment], poll: Poll) -> list[UUID]:
    mine, room = Q(pk__in=[]), poll.room
    for revision, needs in product((attachment.revision, ""), _NEEDS):
        able = able_to_serve(attached, revision, needs)
        if attachment in able:
            others = [one.id for one in able if one != attachment]
            mine |= Q(revision=revision, needs=needs) & ~Q(kept_for__in=others)
    if poll.finishing:
        mine &= Q(kept_for=attachment.id, needs__contains="sandbox")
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
