"""Writes the audit log. An event is written in the transaction of the change that it records."""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from workspaces.actors import Actor
from workspaces.db.bulk import Statement, execute, inserts
from workspaces.ids import new_id
from workspaces.models import AuditEvent


def record(actor: Actor, action: str, subject: str, **detail: Any) -> None:
    record_each(actor, action, [subject], **detail)


def record_each(actor: Actor, action: str, subjects: Iterable[str], **detail: Any) -> None:
    execute(statements(actor, action, subjects, **detail))


def statements(
    actor: Actor, action: str, subjects: Iterable[str], **detail: Any
) -> list[Statement]:
    """Prepares the events, for the transaction of the change to execute."""
    rows = [{"id": new_id(), "subject": subject} for subject in subjects]
    return inserts(
        AuditEvent, actor.workspace.id, rows, actor=actor.name, action=action, detail=detail
    )


def actors_since(
    workspace_id: UUID, since: UUID, actions: Iterable[str], **conditions: Any
) -> list[str]:
    """List who did one of these actions after the id `since` was made, in the order they did."""
    events = AuditEvent.objects.of(workspace_id).filter(id__gt=since, action__in=actions)
    actors = events.filter(**conditions).order_by("id").values_list("actor", flat=True)
    return list(dict.fromkeys(actors))
