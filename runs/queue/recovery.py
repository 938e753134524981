"""Takes back the runs whose lease has expired, because the process that held them went silent."""

import contextlib
from collections.abc import Sequence
from uuid import UUID

from django.utils import timezone

from engine.logs.run_log import RunLog
from runs import counters
from runs.models import Run
from runs.production.closing import cut_off
from runs.queue.leases import MOST_LOSSES, requeue
from runs.results.store import HeldRun, errored_log, store_logs
from runs.sandboxes.attempts import note_abandoned
from workspaces.db.locks import Busy, locked
from workspaces.errors import NotFound

_KILLS_WORKERS = f"A worker died {MOST_LOSSES} times while playing this run, so it was given up."


def take_back_expired() -> None:
    expired = Run.everywhere.filter(lease_until__lt=timezone.now())
    for workspace_id in set(expired.values_list("workspace_id", flat=True)):
        with contextlib.suppress(Busy, NotFound), locked(workspace_id, wait=False):
            free = expired.select_for_update(skip_locked=True)
            rows = free.values_list("workspace_id", *HeldRun._fields)
            _take_back(
                workspace_id, [HeldRun._make(row[1:]) for row in rows if row[0] == workspace_id]
            )


def _take_back(workspace_id: UUID, runs: Sequence[HeldRun]) -> None:
    ended: list[tuple[HeldRun, RunLog]] = []
    again = []
    note_abandoned(workspace_id, [run.id for run in runs])
    for run in runs:
        counters.count("leases_lost", "test" if run.result_id else "turn")
        if run.result_id is None:
            ended.append((run, cut_off(workspace_id, run.id)))
        elif run.status == "cancelled" or run.losses + 1 >= MOST_LOSSES:
            ended.append((run, errored_log(_KILLS_WORKERS)))
        else:
            again.append((run, {"losses": run.losses + 1}))
    store_logs(workspace_id, ended)
    requeue(workspace_id, again)
