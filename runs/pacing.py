"""Requests per minute, across all processes: each call books the next free moment."""

import time
from uuid import UUID

from django.db import transaction

from runs.models import Pace


def book_call(workspace_id: UUID, provider: str, per_minute: int) -> float:
    """The seconds to wait before calling. An empty `provider` is the workspace's own limit."""
    with transaction.atomic():
        paces = Pace.objects.of(workspace_id).select_for_update()
        pace, _ = paces.get_or_create(workspace_id=workspace_id, provider=provider)
        now = time.time()
        moment = max(now, pace.next_call_at)
        pace.next_call_at = moment + 60 / per_minute
        pace.save(update_fields=["next_call_at"])
    return moment - now
