"""Limits requests per minute across all processes. Each call reserves the next free moment."""

import time
from uuid import UUID

from django.db import transaction

from engine.errors import RunError
from runs.models import RateLimit

_LONGEST_WAIT_SECONDS = 300


def book_call(workspace_id: UUID, provider: str, per_minute: int) -> float:
    """Reserve a call, and return the seconds to wait. An empty `provider` means the workspace."""
    with transaction.atomic():
        rows = RateLimit.objects.of(workspace_id).select_for_update()
        limit, _ = rows.get_or_create(workspace_id=workspace_id, provider=provider)
        now = time.time()
        moment = max(now, limit.next_call_at)
        if moment - now > _LONGEST_WAIT_SECONDS:
            whose = f'the provider "{provider}"' if provider else "this workspace"
            raise RunError(
                f"Over {_LONGEST_WAIT_SECONDS // 60} minutes of calls already wait for {whose}. "
                "Raise its requests_per_minute, or try again later."
            )
        limit.next_call_at = moment + 60 / per_minute
        limit.save(update_fields=["next_call_at"])
    return moment - now
