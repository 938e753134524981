"""Tracks the processes that are attached to an assistant, and which requests each may answer."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone
from pydantic import Field

from assistants.drafts import editing
from assistants.models import Assistant
from engine import limits
from engine.schema.answers import AttachedPart
from engine.schema.base import Label, Strict
from runs.models import AgentTurn, Attachment
from workspaces import audit
from workspaces.actors import Actor
from workspaces.errors import Conflict, Denied

# This many runs keep a quick agent busy, and none of them runs out of time in line.
_RUNS_PER_SLOT = 8


class NewAttachment(Strict):
    revision: Label
    """The process gets the requests of Specs that name this revision."""
    serves: list[AttachedPart] = Field(["agent"], min_length=1, max_length=3)
    """The process holds these: an agent, a sandbox, the functions of `python` checks."""
    takes_unpinned: bool = False
    """It also gets the requests of Specs that name no revision."""
    framework: Label = "unknown"
    concurrency: int = Field(1, ge=1, le=limits.AGENT_CONCURRENCY)
    """It answers this many requests at once."""


def attach(actor: Actor, assistant: Assistant, new: NewAttachment, *, id: UUID) -> Attachment:
    """Register a process, or return the one that was registered under this id.

    Nothing proves which code answers, so the gate trusts only a key that could change the cases.
    """
    if actor.key is None:
        raise Denied("An agent attaches with an API key.")
    with editing(assistant):
        if known := Attachment.objects.by_id(actor.workspace.id, [id]).first():
            return known
        if attached_to(actor.workspace.id, assistant.id).count() >= limits.ATTACHMENTS:
            raise Conflict(
                f"This assistant already has {limits.ATTACHMENTS} agents attached.", "too_many"
            )
        audit.record(actor, "agent.attached", assistant.slug, revision=new.revision)
        return Attachment.objects.create(
            id=id,
            workspace=actor.workspace,
            assistant=assistant,
            key_id=actor.key.id,
            author=actor.name,
            counts_at_gate="write" in actor.scopes,
            seen_at=timezone.now(),
            busy_at=timezone.now(),
            revision=new.revision,
            parts=",".join(sorted(set(new.serves))),
            takes_unpinned=new.takes_unpinned,
            framework=new.framework,
            concurrency=new.concurrency,
        )


def own_attachment(actor: Actor, id: UUID) -> Attachment:
    return Attachment.objects.find(actor.workspace, id=id, key_id=actor.key and actor.key.id)


def detach(attachment: Attachment) -> None:
    Attachment.objects.by_id(attachment.workspace_id, [attachment.id]).delete()


def attached_to(workspace_id: UUID, assistant_id: UUID) -> QuerySet[Attachment]:
    attached = Attachment.objects.of(workspace_id).filter(assistant_id=assistant_id)
    return attached.filter(seen_at__gte=_silent_since())


def able_to_serve(attachments: Sequence[Attachment], revision: str, needs: str) -> list[Attachment]:
    """Return the processes that get such a request. A weaker key takes none from a stronger."""
    able = [
        one
        for one in attachments
        if (one.revision == revision if revision else one.takes_unpinned)
        and set(needs.split(",")) <= set(one.serves)
    ]
    return [one for one in able if one.counts_at_gate] or able


def room_for_runs(workspace_id: UUID) -> Counter[UUID]:
    """Count, for each assistant with an attached agent, the runs worth having in flight."""
    room: Counter[UUID] = Counter()
    attached = Attachment.objects.of(workspace_id).filter(seen_at__gte=_silent_since())
    agents = attached.filter(parts__contains="agent")
    for assistant_id, concurrency in agents.values_list("assistant_id", "concurrency"):
        room[assistant_id] += concurrency * _RUNS_PER_SLOT
    return room


def clear_leftovers() -> None:
    """Remove what a killed agent or worker left behind."""
    for rows in (
        Attachment.everywhere.filter(seen_at__lt=_silent_since()),
        AgentTurn.everywhere.filter(lease_until__lt=timezone.now() - timedelta(minutes=1)),
    ):
        if rows.exists():  # Reading first spares SQLite's write lock.
            rows.delete()


def _silent_since() -> datetime:
    return timezone.now() - timedelta(seconds=limits.AGENT_SILENCE_SECONDS)
