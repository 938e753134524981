"""Cancels runs at once. A worker that holds a cancelled run then stops it and stores its cost."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from uuid import UUID

from django.utils import timezone

from runs.models import Lane, Result, Run, SuiteRun
from runs.models.results import LISTED_PURPOSES
from runs.results.totals import cancel_results, conclude, save_progress
from workspaces.db.locks import ROWS_PER_STEP, Busy, Steps, locked
from workspaces.errors import Conflict, NotFound

_GOING = ("queued", "running")


def cancel_suite_run(suite: SuiteRun, *, reason: str = "", wait: bool = True) -> SuiteRun:
    """Cancel a suite run in steps. The first stops all playing, and the rest cancel what is queued.

    A suite run that has ended stays as it is.
    """
    steps = Steps(suite.workspace_id, wait=wait)
    results = Result.objects.of(suite.workspace_id).filter(suite_run=suite, status="running")
    pending = results.order_by("id").values_list("id", "repeats")
    while True:
        with steps.locked() as workspace:
            suite = SuiteRun.objects.find(workspace, id=suite.id)
            if suite.status != "running":
                return suite
            if suite.phase != "cancelling":
                suite.phase, suite.reason = "cancelling", reason or suite.reason
                suite.save()
                Lane.objects.of(workspace).filter(suite_run_id=suite.id).delete()
                claimed = Run.objects.by_id(workspace.id, claimed_ids(workspace.id))
                playing = claimed.filter(suite_run=suite).values_list("result_id", flat=True)
                suite.failed += cancel_runs_of(workspace.id, list(playing))
            step = _next_step(pending[:ROWS_PER_STEP])
            suite.failed += cancel_runs_of(workspace.id, step)
            suite.save(update_fields=["failed"])
            if step:
                pending = (
                    results.filter(id__gt=step[-1]).order_by("id").values_list("id", "repeats")
                )
            if not pending.exists():
                suite.cancelled += suite.pending
                suite.unfinished = 0
                conclude(suite, "cancelled")
                return suite


def finish_cancelling() -> None:
    """Completes the cancellations whose server may have stopped part of the way through."""
    for suite in SuiteRun.everywhere.filter(finished_at=None, phase="cancelling"):
        with suppress(Busy, NotFound):
            cancel_suite_run(suite, wait=False)


def claimed_ids(workspace_id: UUID) -> list[UUID]:
    """List the workspace's claimed runs, through the small index of all claimed runs."""
    claimed = Run.everywhere.filter(lease_until__isnull=False).values_list("id", "workspace_id")
    return [run_id for run_id, owner in claimed if owner == workspace_id]


def cancel_run(run: Run) -> Run:
    """Cancel a test run and the other repeats of its case, since they give one verdict together."""
    with locked(run.workspace_id) as workspace:
        run = Run.objects.find(workspace, id=run.id)
        if run.status not in _GOING:
            return run
        if run.result_id is None:
            raise Conflict("Only a test run can be cancelled.")
        failed = cancel_runs_of(workspace.id, [run.result_id])
        if suite := run.suite_run:
            suite.unfinished -= 1
            suite.failed += failed
            suite.cancelled += run.purpose in LISTED_PURPOSES and not failed
            save_progress(suite)
        return Run.objects.find(workspace, id=run.id)


def _next_step(results: Iterable[tuple[UUID, int]]) -> list[UUID]:
    """Takes results until their runs fill a step."""
    ids, runs = [], 0
    for result_id, repeats in results:
        if runs < ROWS_PER_STEP:
            ids.append(result_id)
            runs += repeats
    return ids


def cancel_runs_of(workspace_id: UUID, result_ids: Sequence[UUID]) -> int:
    """Cancel results under the lock, and return how many of them had failed already."""
    now = timezone.now()
    runs = Run.objects.of(workspace_id).filter(result__in=result_ids)
    # The status is tested apart, or a planner may walk all queued runs by their status index.
    going = [run for run, status in runs.values_list("id", "status") if status in _GOING]
    Run.objects.by_id(workspace_id, going).update(
        status="cancelled", ending="cancelled", lane=None, finished_at=now
    )
    return cancel_results(workspace_id, result_ids)
