"""Records events as deliveries, in the transaction of their cause, so both are kept or neither."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from assistants.models import Assistant
from webhooks.events import EventType
from webhooks.models import Delivery, Webhook
from workspaces.db.bulk import Row, insert_rows
from workspaces.db.lookups import owned_rows, rows
from workspaces.ids import new_id
from workspaces.models import Workspace

Listener = tuple[Webhook, EventType]

_READ = ("events", "enabled", "paused_until", "told_balance", "server_url")


@dataclass(frozen=True)
class Event:
    data: dict[str, Any]
    """This leaves the server, so it holds no secret and nothing that was said in a conversation."""
    page: str
    """This is the path of the page to link to, within the workspace, such as `approvals`."""
    assistant: Assistant | None = None


def record_event(
    workspace_id: UUID, types: Sequence[EventType], describe: Callable[[], Event]
) -> None:
    """Record one happening under each of `types`, in the caller's transaction.

    `describe` is called only if a webhook wants it, so the rest pay for one small read. Nothing is
    locked, so a caller may hold any lock.
    """
    if wanted := listeners(workspace_id, types):
        record_for(workspace_id, wanted, describe())


def listeners(workspace_id: UUID, types: Sequence[EventType]) -> list[Listener]:
    return [
        (webhook, kind)
        for webhook in owned_rows(Webhook, workspace_id, only=_READ)
        for kind in types
        if webhook.enabled and kind in webhook.events
    ]


def record_for(workspace_id: UUID, wanted: Sequence[Listener], event: Event) -> None:
    [workspace] = rows(Workspace, id=workspace_id)
    deliveries = [delivery_row(workspace, webhook, kind, event) for webhook, kind in wanted]
    insert_rows(Delivery, workspace_id, deliveries)


def delivery_row(workspace: Workspace, webhook: Webhook, kind: str, event: Event) -> Row:
    now, server = timezone.now(), settings.PUBLIC_URL or webhook.server_url
    data = {
        "workspace": {"id": workspace.id, "name": workspace.name},
        **({"assistant": event.assistant.slug} if event.assistant else {}),
        **event.data,
        "url": f"{server}/w/{workspace.id}/{event.page}" if server else "",
    }
    return {
        "id": new_id(),
        "webhook_id": webhook.id,
        "assistant_id": event.assistant and event.assistant.id,
        "type": kind,
        "body": {"type": kind, "timestamp": f"{now:%Y-%m-%dT%H:%M:%S.%fZ}", "data": data},
        "next_attempt_at": max(now, webhook.paused_until or now),
    }
