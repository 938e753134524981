"""Renews and releases leases. A claim lasts for as long as its holder renews its lease."""

import contextlib
from collections.abc import Mapping, Sequence, Set
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from runs.models import Lane, Run, SuiteRun
from runs.queue.cancelling import cancel_suite_run
from runs.queue.wake import wake_workers
from runs.results.store import FinishedRun, HeldRun, still_held, store_logs
from workspaces import wallet
from workspaces.db.bulk import update_rows
from workspaces.db.locks import Busy, locked
from workspaces.errors import NotFound

# When a worker dies, any of its runs may be to blame. One that was there twice is a suspect, and
# a worker plays one suspect at a time, so only the culprit goes on to reach the cap.
SUSPECT_AFTER_LOSSES = 2
MOST_LOSSES = 4

_FILLING_STALLS_AFTER = timedelta(seconds=60)


def lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)


def renew(held: Mapping[UUID, UUID]) -> None:
    """Extend the leases in `held`, which maps run ids to claim tokens. A locked row is skipped."""
    with transaction.atomic():
        mine = Run.everywhere.filter(id__in=held, claim_token__in=set(held.values()))
        free = list(mine.select_for_update(skip_locked=True).values_list("id", flat=True))
        Run.everywhere.filter(id__in=free).update(lease_until=lease_end())


def unwanted(held: Set[tuple[UUID, UUID]]) -> Set[tuple[UUID, UUID]]:
    """Return the (run id, token) pairs that were cancelled, deleted or given to another worker."""
    runs = Run.everywhere.filter(id__in=[run_id for run_id, _ in held])
    rows = runs.values_list("id", "claim_token", "status")
    return held - {(run, token) for run, token, status in rows if status in ("queued", "running")}


def hand_back(workspace_id: UUID, interrupted: Sequence[FinishedRun], *, wait: bool = True) -> None:
    """Pays for what the runs used, and queues them again."""
    with locked(workspace_id, wait=wait):
        held = still_held(workspace_id, interrupted)
        store_logs(workspace_id, [(run, log) for run, log in held if run.status == "cancelled"])
        used = [(run, log.usage.known_cost) for run, log in held if run.status != "cancelled"]
        wallet.settle(
            workspace_id, released=0, charges={run.id: c for run, c in used if run.reserved}
        )
        requeue(workspace_id, [(run, {"charged": run.charged + cost}) for run, cost in used])


def requeue(workspace_id: UUID, runs: Sequence[tuple[HeldRun, dict[str, Any]]]) -> None:
    if not runs:
        return
    released = {"status": "queued", "claim_token": None, "lease_until": None, "reserved": 0}
    update_rows(Run, workspace_id, [{"id": run.id, **released, **more} for run, more in runs])
    wallet.settle(workspace_id, released=sum(run.reserved for run, _ in runs), charges={})
    lanes = Run.objects.by_id(workspace_id, [run.id for run, _ in runs]).values("lane_id")
    Lane.objects.of(workspace_id).filter(id__in=lanes).update(state="open")
    wake_workers()


def clear_lanes() -> None:
    """Remove lanes whose runs have all ended, and suite runs whose creation was cut off."""
    unfinished = Run.everywhere.filter(workspace=OuterRef("workspace"), lane=OuterRef("id"))
    filling = SuiteRun.everywhere.filter(finished_at=None, phase="filling")
    may_grow = filling.filter(id=OuterRef("suite_run_id"))
    empty = Lane.everywhere.filter(~Exists(unfinished), ~Exists(may_grow), state="drained")
    if ids := list(empty.values_list("id", flat=True)[:1000]):
        Lane.everywhere.filter(id__in=ids).delete()

    stalled = timezone.now() - _FILLING_STALLS_AFTER
    growing = Lane.everywhere.filter(suite_run_id=OuterRef("id"), touched_at__gt=stalled)
    # Any worker can go on filling a schedule's suite run, so that one is never cut off.
    for suite in filling.filter(~Exists(growing), created_at__lt=stalled, schedule_id=None):
        with contextlib.suppress(Busy, NotFound):
            reason = "The server stopped while it was creating this suite run. Start it again."
            cancel_suite_run(suite, reason=reason, wait=False)
