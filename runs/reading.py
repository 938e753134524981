"""Finds runs, results and their logs."""

from collections.abc import Iterable
from typing import Any, Literal
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from assistants.drafts import Slug
from assistants.models import Assistant
from engine.logs.run_log import RunLog, Status
from engine.logs.stored_log import unpack
from engine.schema.base import Label, Strict
from runs.histories import histories
from runs.models import Result, Run, SuiteRun, Transcript
from runs.models.results import LISTED_PURPOSES
from testcases.models import TestCase

_CHECKS_NOTHING = '"checks_nothing":true'


class RunFilter(Strict):
    assistant: Slug | None = None
    suite_run: UUID | None = None
    test_case: UUID | None = None
    history_of: UUID | None = None
    """Selects a stored case's runs, and those of suite files' cases that have its name."""
    name: Label | None = None
    """Selects the runs of the cases that had exactly this name, stored or in a suite file."""
    status: Literal[Status, "unchecked"] | None = None
    """`unchecked` selects the traces that nothing checked, which `passed` leaves out."""
    source: Literal["test", "api", "bench", "trace"] | None = None


def filtered_runs(workspace_id: UUID, wanted: RunFilter) -> QuerySet[Run]:
    """Select the rows that match, newest first."""
    columns = RunFilter.model_fields.keys() - {"history_of", "name", "status"}
    exact = wanted.model_dump(include=columns, exclude_none=True)
    runs = Run.objects.of(workspace_id).order_by("-id")
    # Names are looked up among results, which have an index for them.
    results = Result.objects.of(workspace_id)
    if wanted.name:
        assistants = Assistant.objects.of(workspace_id)
        runs = runs.filter(
            result__in=results.filter(assistant__in=assistants, case_name=wanted.name)
        )
    if wanted.history_of:
        stored = TestCase.objects.by_id(workspace_id, [wanted.history_of]).first()
        theirs = Q(test_case=wanted.history_of)
        if stored:
            theirs |= Q(assistant=stored.assistant_id, case_name=stored.name, test_case=None)
        runs = runs.filter(result__in=results.filter(theirs))
    if wanted.assistant:
        found = Assistant.objects.of(workspace_id).filter(slug=wanted.assistant).first()
        if found is None:
            return runs.none()
        exact["assistant"] = found
    return with_status(runs.filter(**exact), wanted.status)


def with_status(runs: QuerySet[Run], status: str | None) -> QuerySet[Run]:
    """Narrow runs down. A trace that nothing checked is stored as passed, but is no pass."""
    logged = Transcript.everywhere.filter(id=OuterRef("id"))
    unchecked = Q(source="trace") & Exists(logged.filter(summary__contains=_CHECKS_NOTHING))
    if status == "unchecked":
        return runs.filter(unchecked, status="passed")
    if status == "passed":
        return runs.filter(~unchecked, status="passed")
    return runs.filter(status=status) if status else runs


def inline_suite_runs(workspace_id: UUID, runs: Iterable[Run]) -> set[UUID]:
    """Find those of the runs' suite runs that were given a Spec or cases, as from a suite file."""
    suites = SuiteRun.objects.by_id(workspace_id, filter(None, {run.suite_run_id for run in runs}))
    return set(suites.filter(inline=True).values_list("id", flat=True))


def suite_runs_of(
    assistant: Assistant, *, with_variants: bool = False, with_scheduled: bool = False
) -> QuerySet[SuiteRun]:
    """Select suite runs, newest first. A matrix's and a schedule's say nothing about the draft."""
    suites = SuiteRun.objects.of(assistant.workspace_id).filter(assistant=assistant).order_by("-id")
    suites = suites if with_scheduled else suites.filter(schedule_id=None)
    return suites if with_variants else suites.filter(is_variant=False)


def results_of(suite: SuiteRun) -> QuerySet[Result]:
    """Select each case's ordinary result, in the order in which they were queued."""
    results = Result.objects.of(suite.workspace_id).filter(
        suite_run=suite, purpose__in=LISTED_PURPOSES
    )
    return results.order_by("id")


def headline_of(suite: SuiteRun) -> str:
    """Word the suite run's status so that its counts cannot contradict it after re-runs."""
    if suite.status == "passed" and suite.failed:
        return "no drop" if suite.diagnosis else "no regressions"
    if suite.status == "errored" and (suite.verdict or suite.diagnosis) and not suite.errored:
        return "undecided"
    return suite.status


def summaries(workspace_id: UUID, run_ids: Iterable[UUID]) -> dict[UUID, dict[str, Any]]:
    """Map each run that has ended to its log without turns and steps, plus `output`."""
    return dict(Transcript.objects.by_id(workspace_id, run_ids).values_list("id", "summary"))


def logs(workspace_id: UUID, run_ids: Iterable[UUID]) -> dict[UUID, RunLog]:
    """Map each run to its log. A run that has not ended, or whose log has expired, is left out."""
    stored = Transcript.objects.by_id(workspace_id, run_ids)
    rows = stored.values_list("id", "log", "history", "judged_history")
    shared = histories(workspace_id, [segment for row in rows for segment in row[2:]])
    return {
        run_id: unpack(log, *(shared[each] if each else () for each in segments))
        for run_id, log, *segments in rows
        if log and all(each is None or each in shared for each in segments)
    }


def log_of(run: Run) -> RunLog | None:
    return logs(run.workspace_id, [run.id]).get(run.id)


def runs_of_results(workspace_id: UUID, result_ids: Iterable[UUID]) -> list[tuple[UUID, UUID]]:
    """List the ids of the run and the result for every repeat of these results, newest first."""
    runs = Run.objects.of(workspace_id).filter(result__in=result_ids)
    return sorted(runs.values_list("id", "result_id"), reverse=True)
