"""Cancelling takes effect at once. A worker that holds such a run then stops, and settles it."""

from django.db.models import QuerySet
from django.utils import timezone

from runs import standing
from runs.models import Lane, Result, Run, SuiteRun
from runs.tally import conclude, save_progress
from workspaces.errors import Conflict
from workspaces.scoping import locked


def cancel_suite_run(suite: SuiteRun, *, reason: str = "", wait: bool = True) -> SuiteRun:
    """One that has ended stays as it is."""
    with locked(suite.workspace_id, wait=wait) as workspace:
        suite = SuiteRun.objects.find(workspace, id=suite.id)
        if suite.status == "running":
            _cancel_runs(Run.objects.of(workspace).filter(suite_run=suite))
            _cancel_results(suite, Result.objects.of(workspace).filter(suite_run=suite))
            Lane.objects.of(workspace).filter(suite_run_id=suite.id).delete()
            suite.cancelled += suite.pending
            suite.unfinished = 0
            conclude(suite, "cancelled", reason)
    return suite


def cancel_run(run: Run) -> Run:
    """A case's repeats give one verdict, so they are cancelled together."""
    with locked(run.workspace_id) as workspace:
        run = Run.objects.find(workspace, id=run.id)
        if run.status not in ("queued", "running"):
            return run
        if run.result_id is None:
            raise Conflict("Only a test run can be cancelled.")
        repeats = Run.objects.of(workspace).filter(lane=run.lane_id, result=run.result_id)
        _cancel_runs(repeats)
        _cancel_results(run, Result.objects.by_id(workspace.id, [run.result_id]))
        if suite := run.suite_run:
            suite.unfinished -= 1
            suite.cancelled += run.purpose == "ordinary"
            save_progress(suite)
        return Run.objects.find(workspace, id=run.id)


def _cancel_runs(runs: QuerySet[Run]) -> None:
    runs.filter(status__in=["queued", "running"]).update(
        status="cancelled", ending="cancelled", lane=None, finished_at=timezone.now()
    )


def _cancel_results(owner: Run | SuiteRun, results: QuerySet[Result]) -> None:
    pending = results.filter(status="running")
    case_ids = list(pending.filter(standing=True).values_list("test_case_id", flat=True))
    pending.update(status="cancelled", finished_at=timezone.now())
    standing.recompute(owner.workspace_id, case_ids)
