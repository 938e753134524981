"""Which processes are attached to an assistant, and which turns each of them may play."""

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
from engine.schema.base import Label, Strict
from runs.models import AgentTurn, Attachment
from workspaces import audit
from workspaces.actors import Actor
from workspaces.errors import Conflict, Denied

# Enough runs to keep a quick agent busy, and few enough that none runs out of time in line.
_RUNS_PER_SLOT = 8


class NewAttachment(Strict):
    revision: Label
    """The process gets the turns of Specs whose `agent.revision` is this."""
    takes_unpinned: bool = False
    """It also gets the turns of Specs that name no revision."""
    framework: Label = "unknown"
    concurrency: int = Field(1, ge=1, le=limits.AGENT_CONCURRENCY)
    """How many turns it plays at once."""


def attach(actor: Actor, assistant: Assistant, new: NewAttachment, *, id: UUID) -> Attachment:
    """Nothing proves which code answers, so only a key that could change the cases themselves is
    believed at the gate."""
    if actor.key is None:
        raise Denied("An agent attaches with an API key.")
    with editing(assistant):
        if known := Attachment.objects.by_id(actor.workspace.id, [id]).first():
            return known
        if present(actor.workspace.id, assistant.id).count() >= limits.ATTACHMENTS:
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
            takes_unpinned=new.takes_unpinned,
            framework=new.framework,
            concurrency=new.concurrency,
        )


def own_attachment(actor: Actor, id: UUID) -> Attachment:
    return Attachment.objects.find(actor.workspace, id=id, key_id=actor.key and actor.key.id)


def detach(attachment: Attachment) -> None:
    Attachment.objects.by_id(attachment.workspace_id, [attachment.id]).delete()


def present(workspace_id: UUID, assistant_id: UUID) -> QuerySet[Attachment]:
    attached = Attachment.objects.of(workspace_id).filter(assistant_id=assistant_id)
    return attached.filter(seen_at__gte=_silent_since())


def serving(attachments: Sequence[Attachment], revision: str) -> list[Attachment]:
    """Those that get this revision's turns. A weaker key takes none from a stronger one."""
    able = [
        one for one in attachments if (one.revision == revision if revision else one.takes_unpinned)
    ]
    return [one for one in able if one.counts_at_gate] or able


def room_for_runs(workspace_id: UUID) -> Counter[UUID]:
    """By assistant with agents attached: how many runs of a lane are worth having in flight."""
    room: Counter[UUID] = Counter()
    attached = Attachment.objects.of(workspace_id).filter(seen_at__gte=_silent_since())
    for assistant_id, concurrency in attached.values_list("assistant_id", "concurrency"):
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
