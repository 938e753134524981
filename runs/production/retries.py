"""Keeps a request that is sent twice from starting two turns.

An `Idempotency-Key` proves that two requests are one, so the second gets the first one's result.
A client's automatic retry proves less, because two customers can send the same body. It is refused
if a matching turn has begun, and it learns nothing about that turn.
"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from uuid import UUID

from django.utils import timezone

from runs.models import Exchange, Run
from workspaces.db.lookups import owned_rows
from workspaces.errors import Conflict
from workspaces.models import IdempotencyKey

# This covers several attempts that each last until the client's timeout.
RETRY_WINDOW = timedelta(hours=1)
# OpenAI's clients wait at least 0.375 seconds before they retry.
_SOONEST_RETRY = timedelta(seconds=0.25)


@dataclass(frozen=True)
class RequestIdentity:
    """Holds what tells whether a request was sent before."""

    idempotency_id: UUID | None = None
    fingerprint: str | None = None
    """This is a keyed hash of the API key, route and body, if the client retries by itself."""
    is_retry: bool = False
    received_at: datetime = field(default_factory=timezone.now)


def earlier_exchange(workspace_id: UUID, identity: RequestIdentity) -> Exchange | None:
    """Find the exchange with this `Idempotency-Key`. Requests with one key take turns here."""
    id = identity.idempotency_id
    if id is None:
        return None
    owned_rows(IdempotencyKey, workspace_id, only=("id",), lock="FOR UPDATE", id=id)
    for exchange in owned_rows(Exchange, workspace_id, only=("run_id", "conversation_id"), id=id):
        return exchange
    if owned_rows(Run, workspace_id, only=("id",), id=id):
        raise Conflict("This request was answered, and its reply has expired.", "expired")
    return None


def refuse_if_begun(workspace_id: UUID, identity: RequestIdentity) -> None:
    """Refuse a retry whose turn has begun, and a delayed first attempt that its retry overtook."""
    now = timezone.now()
    is_delayed = now - identity.received_at > _SOONEST_RETRY
    if identity.fingerprint is None or not (identity.is_retry or is_delayed):
        return
    matching = Exchange.objects.of(workspace_id).filter(fingerprint=identity.fingerprint)
    if identity.is_retry:
        matching = matching.filter(created_at__gt=now - RETRY_WINDOW)
    else:
        matching = matching.filter(is_retry=True, created_at__gt=identity.received_at)
    if matching.exists():
        raise Conflict(
            "The client retried this request, and a turn with the same body has already begun. It "
            "was not played again, since its tools may have acted. To get the first attempt's "
            "reply on a retry, send an Idempotency-Key.",
            "already_begun",
        )
