"""Tells users why their runs are slow: no worker is running, or a provider is the limit."""

import time
from uuid import UUID

from assistants.models import Provider
from engine import limits
from runs.models import Lane, Run
from runs.queue.presence import worker_warning

# A provider is named for this long after the last call that had to wait for it.
_SHOWN_SECONDS = 15


def delay_warning(workspace_id: UUID, **lanes: UUID) -> str | None:
    """Say what delays the unfinished runs whose lanes have these values."""
    return worker_warning() or _rate_limit_warning(workspace_id, **lanes)


def run_delay_warning(run: Run) -> str | None:
    warning = worker_warning() if run.status == "queued" else None
    if not warning and run.lane_id and run.status in ("queued", "running"):
        return _rate_limit_warning(run.workspace_id, id=run.lane_id)
    return warning


def _rate_limit_warning(workspace_id: UUID, **lanes: UUID) -> str | None:
    recent = Provider.objects.of(workspace_id).filter(paused_until__gt=time.time() - _SHOWN_SECONDS)
    if not (limited := set(recent.values_list("name", flat=True))):
        return None
    needed = Lane.objects.of(workspace_id).filter(**lanes).values_list("providers", flat=True)
    used = {name for providers in needed for name in providers}
    if not (names := " and ".join(f'"{name}"' for name in sorted(limited & used))):
        return None
    return (
        f"The rate limit of the provider {names} is slowing the runs down. They wait for it, and "
        f"give up only if no call gets through for {limits.RATE_LIMIT_SECONDS / 60:g} minutes."
    )
