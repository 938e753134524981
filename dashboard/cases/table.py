"""Reads the rows and counts of the Tests tab in a fixed number of queries."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from django.db.models import Count, OuterRef, Q, QuerySet, Subquery, Sum, Value
from django.db.models.functions import Coalesce
from django.db.models.lookups import Exact
from django.utils import timezone

from assistants.drafts import draft_of
from assistants.models import Assistant
from engine.errors import Problem
from engine.grading.expectations import expectations
from engine.linting.problems import case_problems
from engine.logs.run_log import CHECKS_NOTHING
from engine.play.needs import is_offline
from engine.schema.base import Label, Strict
from engine.schema.case import Case, TestType
from engine.schema.spec import Spec
from runs.models import Result
from runs.results.case_history import FLAKY_WITHIN
from runs.results.warnings import warned_on, warnings_of
from testcases.finding import CaseFilter, active_cases, case_of, matching_cases
from testcases.models import TestCase

State = Literal["passed", "failed", "errored", "running", "idle", "stale", "warned", "archived"]

_TAGS_OFFERED = 200


class TableFilter(Strict):
    status: State | None = None
    test_type: TestType | None = None
    tag: Label | None = None
    tool: Label | None = None
    search: Label | None = None


@dataclass(frozen=True)
class Row:
    id: str
    run: str
    """`id` and `run` are text already, as a template is slow to turn an id into text."""
    case: TestCase
    result: Result | None
    stale: bool
    flaky: bool
    offline: bool
    checks_nothing: bool
    problems: list[Problem]
    scenario: str
    warnings: list[str]

    @property
    def status(self) -> str:
        return self.result.status if self.result else self.case.last_run_status


def shown_cases(assistant: Assistant, wanted: TableFilter) -> QuerySet[TestCase]:
    return _matching(assistant, wanted).filter(_states(assistant)[wanted.status or "all"])


def counts_of(assistant: Assistant, wanted: TableFilter) -> dict[str, int]:
    """Count the cases in each state, within the other filters, in one pass."""
    states = _states(assistant)
    # Failures are counted with the errors, so that each of their results is looked up only once.
    states["failed"] = Q(archived=False, last_run_status="failed")
    counted = {f"{state}_cases": Count("id", filter=test) for state, test in states.items()}
    found = _matching(assistant, wanted).aggregate(**counted)
    counts = {state: found[f"{state}_cases"] for state in states}
    return counts | {"failed": counts["failed"] - counts["errored"]}


def tags_of(assistant: Assistant) -> list[str]:
    lists = active_cases(assistant).order_by().values_list("tag_list", flat=True).distinct()
    return sorted({tag for each in lists for tag in each.split("\n") if tag})[:_TAGS_OFFERED]


def tools_of(spec: Spec) -> list[str]:
    return [tool.id for tool in spec.tools] + spec.built_in_tools


def rows_of(assistant: Assistant, cases: Sequence[TestCase]) -> list[Row]:
    """Build the rows. The caller has joined each case's `snapshot`."""
    draft = draft_of(assistant)
    newest = [each.last_result_id for each in cases if each.last_result_id]
    results = Result.objects.by_id(assistant.workspace_id, newest).defer("baseline").in_bulk()
    flaky = _passed_and_failed(assistant, list(results.values()))
    warned = warnings_of(assistant.workspace_id, newest)
    rows = []
    for stored in cases:
        case, result = case_of(stored), results.get(stored.last_result_id)
        warnings = warned.get(result.id, []) if result else []
        rows.append(
            Row(
                id=str(stored.id),
                run=str(result.run_id) if result else "",
                case=stored,
                result=result,
                stale=stored.is_stale(assistant.draft_hash),
                flaky=result is not None and result.evidence_key in flaky,
                offline=is_offline(draft, case),
                checks_nothing=_checks_nothing(draft, case),
                problems=case_problems(draft, case),
                scenario=case.simulated_scenario or "",
                # A case that checks nothing has a badge for that, even before it has run.
                warnings=[each for each in warnings if each != CHECKS_NOTHING],
            )
        )
    return rows


def _matching(assistant: Assistant, wanted: TableFilter) -> QuerySet[TestCase]:
    return matching_cases(assistant, CaseFilter(**wanted.model_dump(exclude={"status"})))


def _states(assistant: Assistant) -> dict[str, Q]:
    """Return the condition of each status filter. Only the result tells errors from failures."""
    result = Result.objects.by_id(assistant.workspace_id, [OuterRef("last_result_id")])  # type: ignore[list-item]
    # Not `Exists`, which PostgreSQL may answer by reading every result.
    ended_as = Coalesce(Subquery(result.values("status")), Value("failed"))
    errored = Q(Exact(ended_as, "errored"))
    active = {
        "all": Q(),
        "passed": Q(last_run_status="passed"),
        "failed": Q(last_run_status="failed") & ~errored,
        "errored": Q(last_run_status="failed") & errored,
        "running": Q(last_run_status="running"),
        "idle": Q(last_run_status="idle"),
        "stale": ~Q(last_run_status="idle") & ~Q(last_spec_hash=assistant.draft_hash),
        "warned": Q(last_result_id__in=warned_on(assistant).values("id")),
    }
    states = {state: Q(archived=False) & test for state, test in active.items()}
    return states | {"archived": Q(archived=True)}


def _passed_and_failed(assistant: Assistant, results: Sequence[Result]) -> set[str]:
    """Find the results' evidence keys under which one run has passed and another has failed."""
    alike = Result.objects.of(assistant.workspace_id).filter(
        test_case__in=[result.test_case_id for result in results],
        evidence_key__in=[result.evidence_key for result in results],
        created_at__gt=timezone.now() - FLAKY_WITHIN,
    )
    totals = alike.values_list("evidence_key").annotate(Sum("passed"), Sum("failed"))
    return {key for key, passed, failed in totals if passed and failed}


def _checks_nothing(spec: Spec, case: Case) -> bool:
    expects = [case.expect, *(message.expect for message in case.transcript)]
    return not (
        spec.evaluations or case.evaluations or case.approve or any(map(expectations, expects))
    )
