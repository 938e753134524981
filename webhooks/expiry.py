"""Bounds the deliveries that wait and those that are kept."""

from collections.abc import Iterator
from datetime import timedelta

from django.db.models import Count, Manager, Q
from django.utils import timezone

from webhooks import limits
from webhooks.deliveries import deliveries_of, give_up
from webhooks.models import Delivery, Webhook
from workspaces.db.bulk import chunks
from workspaces.db.locks import ROWS_PER_STEP


def trim_backlogs() -> None:
    """Give up a webhook's oldest pending deliveries, so that a new event always finds room."""
    pending = Delivery.everywhere.filter(next_attempt_at__isnull=False)
    backlogs = pending.values_list("workspace_id", "webhook_id").annotate(count=Count("*"))
    reason = f"It was given up, since {limits.PENDING_DELIVERIES:,} newer deliveries were waiting."
    for workspace_id, webhook_id, _ in backlogs.filter(count__gt=limits.PENDING_DELIVERIES):
        ours = pending.filter(workspace_id=workspace_id, webhook_id=webhook_id)
        oldest = ours.order_by("-id").values_list("id", flat=True)[limits.PENDING_DELIVERIES :]
        for some in chunks(list(oldest), ROWS_PER_STEP):
            give_up(pending.filter(id__in=some), reason)


def expire_deliveries() -> Iterator[None]:
    """Delete old deliveries and replaced secrets, yielding after each short step."""
    replaced = Webhook.everywhere.filter(old_secret_until__lt=timezone.now())
    replaced.update(sealed_old_secret="", old_secret_until=None)
    cutoff = timezone.now() - timedelta(days=limits.DELIVERY_DAYS)
    ended = Delivery.everywhere.filter(next_attempt_at=None)
    of_no_webhook = ended.exclude(webhook__in=Webhook.everywhere.values("id"))
    expired = list(of_no_webhook.values_list("id", flat=True))
    for webhook in Webhook.everywhere.only("id", "workspace"):
        newest_first = deliveries_of(webhook).order_by("-id").values_list("id", flat=True)
        is_old = Q(created_at__lt=cutoff)
        for first_too_many in newest_first[limits.KEPT_DELIVERIES :][:1]:
            is_old |= Q(id__lte=first_too_many)
        expired += newest_first.filter(is_old)
    for some in chunks(expired, ROWS_PER_STEP):
        ended.filter(id__in=some).delete()
        yield


def hold_restored_deliveries(deliveries: Manager[Delivery]) -> int:
    """Fail a backup's pending deliveries, which the server that made it may have sent since."""
    return give_up(
        deliveries.filter(next_attempt_at__isnull=False),
        "It was pending in a backup that was restored, and may have been delivered since.",
    )
