"""Moves deliveries through their states. An attempt belongs to whoever holds its claim token.

Nothing here takes a workspace's lock, so deliveries and runs never wait for each other.
"""

import random
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from engine.outbound import origin_of
from webhooks.models import Delivery, Webhook
from workspaces import audit
from workspaces.actors import Actor
from workspaces.ids import new_id

_MINUTE, _HOUR = 60, 3600
PAUSES_SECONDS = (
    2,
    5,
    15,
    _MINUTE,
    5 * _MINUTE,
    30 * _MINUTE,
    *(n * _HOUR for n in (2, 5, 10, 24)),
)
_LONGEST_RETRY_AFTER_SECONDS = _HOUR
_GONE = "The receiver answered 410 Gone, so the webhook was switched off."
_LOST = "The worker stopped during the last attempt, which may have arrived."


@dataclass(frozen=True)
class AttemptResult:
    status: int | None
    """This is the status of the answer, if one came."""
    error: str = ""
    """This is empty only if the receiver took the delivery."""
    retry_after: float | None = None


def deliveries_of(webhook: Webhook) -> QuerySet[Delivery]:
    return Delivery.objects.of(webhook.workspace_id).filter(webhook_id=webhook.id)


def pending_of(webhook: Webhook) -> QuerySet[Delivery]:
    return deliveries_of(webhook).filter(next_attempt_at__isnull=False)


def is_failing(webhook: Webhook) -> bool:
    """Say whether the newest delivery that was attempted did not arrive."""
    attempted = deliveries_of(webhook).exclude(attempted_at=None).order_by("-id")
    return attempted.values_list("status", flat=True).first() not in (None, "delivered")


def give_up(pending: QuerySet[Delivery], reason: str) -> int:
    return pending.update(status="failed", error=reason, next_attempt_at=None, claim_token=None)


def webhooks_with_work() -> set[tuple[UUID, UUID]]:
    """Return the workspace's id and the webhook's id wherever a delivery is due."""
    due = Delivery.everywhere.filter(next_attempt_at__lte=timezone.now())
    # Without the subquery, SQLite reads every pending row in order to spare itself a sort.
    found = Delivery.everywhere.filter(id__in=due.values("id"))
    return set(found.values_list("workspace_id", "webhook_id").distinct())


@transaction.atomic
def claim(workspace_id: UUID, webhook_id: UUID, most: int) -> list[Delivery]:
    """Lease due deliveries, new ones before retries. One whose lease has run out is due again."""
    ours = Delivery.objects.of(workspace_id).filter(webhook_id=webhook_id)
    due = ours.filter(next_attempt_at__lte=timezone.now()).order_by("tries", "id")
    found = list(due.select_for_update(skip_locked=True)[:most])
    webhook = Webhook.objects.by_id(workspace_id, [webhook_id]).first()
    if webhook is None:  # These were recorded while it was being deleted.
        Delivery.objects.by_id(workspace_id, [each.id for each in found]).delete()
        return []
    claimed, token = [each for each in found if each.tries <= len(PAUSES_SECONDS)], new_id()
    give_up(Delivery.objects.by_id(workspace_id, [e.id for e in found if e not in claimed]), _LOST)
    Delivery.objects.by_id(workspace_id, [each.id for each in claimed]).update(
        claim_token=token,
        next_attempt_at=_lease_end(),
        attempts=F("attempts") + 1,
        tries=F("tries") + 1,
    )
    for delivery in claimed:
        delivery.webhook, delivery.claim_token, delivery.tries = webhook, token, delivery.tries + 1
    return claimed


def renew_leases(held: Collection[Delivery]) -> None:
    _move_leases(held, next_attempt_at=_lease_end())


def hand_back(held: Collection[Delivery]) -> None:
    """Let another worker try these at once. The attempt that was cut short uses up no retry."""
    _move_leases(held, next_attempt_at=timezone.now(), claim_token=None, tries=F("tries") - 1)


def _move_leases(held: Collection[Delivery], **changes: Any) -> None:
    tokens = {each.claim_token for each in held}
    ours = Delivery.everywhere.filter(id__in=[each.id for each in held], claim_token__in=tokens)
    ours.update(**changes)


def _lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)


@transaction.atomic
def store_attempt(delivery: Delivery, outcome: AttemptResult) -> None:
    """Store how an attempt ended, and plan the next."""
    now, webhook = timezone.now(), delivery.webhook
    asked = min(outcome.retry_after or 0, _LONGEST_RETRY_AFTER_SECONDS)
    # The answer says nothing of a URL that the webhook has been given since.
    unchanged = Webhook.objects.by_id(delivery.workspace_id, [webhook.id]).filter(
        sealed_url=webhook.sealed_url
    )
    is_gone = outcome.status == 410 and bool(unchanged.select_for_update())
    paused_until = now + timedelta(seconds=asked)
    if asked > 0 and unchanged.update(paused_until=paused_until):
        sooner = pending_of(webhook).filter(claim_token=None, next_attempt_at__lt=paused_until)
        sooner.update(next_attempt_at=paused_until)

    status, next_attempt_at = "failed" if outcome.error else "delivered", None
    if outcome.error and not is_gone and delivery.tries <= len(PAUSES_SECONDS):
        pause = PAUSES_SECONDS[delivery.tries - 1] * random.uniform(1, 1.2)
        status, next_attempt_at = "pending", max(paused_until, now + timedelta(seconds=pause))
    row = Delivery.objects.by_id(delivery.workspace_id, [delivery.id])
    # A success is true whoever holds the claim by now, and spares the receiver a repeat.
    (row.filter(claim_token=delivery.claim_token) if outcome.error else row).update(
        status=status,
        next_attempt_at=next_attempt_at,
        claim_token=None,
        attempted_at=now,
        response_status=outcome.status,
        error=outcome.error,
    )
    if is_gone and unchanged.filter(enabled=True).update(enabled=False, disabled_reason=_GONE):
        give_up(pending_of(webhook), _GONE)
        receiver = Actor(webhook.workspace, "the webhook's receiver", frozenset())
        audit.record(receiver, "webhook.disabled", origin_of(webhook.url), webhook=webhook.id)
