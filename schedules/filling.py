"""Queues a firing's cases. Each step is one transaction, so any worker can take the next."""

from uuid import UUID

from django.db.models import Max

from assistants.snapshots import load_spec
from assistants.versions import SpecVersion
from runs.models import Result, SuiteRun
from runs.models.results import SCHEDULED
from runs.queue.enqueue import Queue
from runs.results.totals import conclude, save_progress
from runs.suites.selection import Selection
from runs.suites.starting import selected_entries
from schedules.models import Firing
from schedules.requests import ScheduledSuite
from testcases.finding import cases_by_id
from workspaces.db.locks import ROWS_PER_STEP


def target_of_suite(suite: SuiteRun) -> SpecVersion:
    spec = load_spec(suite.workspace_id, suite.spec_hash)
    return SpecVersion(spec, suite.spec_hash, suite.version_number)


def fill(suite: SuiteRun) -> None:
    """Queue the next cases, and let the suite run end after the last. Hold the lock."""
    firing = Firing.objects.by_id(suite.workspace_id, [suite.id]).get()
    request = ScheduledSuite.parse(firing.plan["request"])
    selection = _next_cases(suite, firing, request)
    # With `against` it compares two Specs, for which it needs what any such suite run has.
    purpose = "ordinary" if suite.against_version else SCHEDULED
    queue = Queue(suite.assistant, target_of_suite(suite), suite, purpose)
    queue.join_lanes()
    entries = selected_entries(suite.assistant, selection, request.baselines)
    queue.add(entries, repeats=request.repeats)
    firing.queued += len(selection)
    firing.save(update_fields=["queued"])
    if firing.queued >= suite.total:
        end_filling(suite)


def end_filling(suite: SuiteRun, *, error: str = "") -> None:
    """Queue no more. Cases that are left out have errored, or else were deleted meanwhile."""
    Firing.objects.by_id(suite.workspace_id, [suite.id]).update(plan=None)
    suite = SuiteRun.objects.by_id(suite.workspace_id, [suite.id]).get()
    queued = Result.objects.of(suite.workspace_id).filter(suite_run=suite).count()
    if error:
        suite.errored, suite.reason = suite.errored + suite.total - queued, error
    else:
        suite.total = queued
    suite.phase = "playing"
    if suite.total:
        save_progress(suite)
    else:
        conclude(suite, "errored", "Its cases were deleted before they could run.")


def _next_cases(suite: SuiteRun, firing: Firing, request: ScheduledSuite) -> Selection:
    """Take as many cases as fit a step, were each to have the most repeats among them."""
    stored, done = firing.plan["stored"], firing.queued
    if ids := [UUID(each) for each in stored[done : done + ROWS_PER_STEP // 2]]:
        most = cases_by_id(suite.assistant, ids).aggregate(most=Max("repeats"))["most"] or 1
        return Selection(ids[: ROWS_PER_STEP // (request.repeats or most)], [], 0)
    by_name = {case.name: case for case in request.tests or ()}
    names = firing.plan["inline"][done - len(stored) :][: ROWS_PER_STEP // 2]
    cases = [by_name[name] for name in names]
    most = max(case.repeats for case in cases)
    return Selection([], cases[: ROWS_PER_STEP // (request.repeats or most)], 0)
