"""The routes that start, estimate, read and cancel suite runs."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from api.deferred import respond_when
from api.paging import Paging, page, page_of
from api.resource import Resource, Shape, json_response, operation
from api.resources.runs.runs import VersionRef, Waiting
from engine.logs.run_log import Ending, EvaluationResult, Spend
from engine.verdicts.drops import Group
from engine.verdicts.sequential import Conclusion
from releases.against.verdict import Verdict
from runs.models import Result, SuiteRun
from runs.models.results import UNPROVED
from runs.queue.cancelling import cancel_suite_run
from runs.queue.delays import delay_warning
from runs.reading import results_of, suite_runs_of, summaries
from runs.results.ordering import ordered_id
from runs.results.repeats import PassRate, pass_rate
from runs.results.warnings import warned_counts, warned_in, warnings_of
from runs.suites.estimates import Estimate, estimate
from runs.suites.selection import SuiteRequest
from runs.suites.spending import known_spend
from runs.suites.starting import start_suite_run
from schedules.diagnosis import Diagnosis

Progress = Literal["running", "passed", "failed", "errored", "cancelled"]


class Counts(Shape):
    """These numbers count cases, not repeats."""

    total: int
    pending: int
    passed: int
    failed: int
    errored: int
    cancelled: int


class PassK(Shape):
    k: int
    rate: float
    """The chance that k runs of a case all pass, averaged over the cases."""
    cases: int
    """The number of cases that have k runs with a verdict."""


class SuiteRunOut(Shape):
    id: UUID
    assistant: str
    version: VersionRef
    inline: bool
    status: Progress
    reason: str
    counts: Counts
    warned: int
    """How many cases have warnings, whatever their status."""
    regraded: int
    """This many cases had their stored conversations graded again, and were not played."""
    pass_k: list[PassK]
    """This is empty until the suite run has ended, and stays empty if any case was cancelled."""
    against_version: int | None
    verdict: Verdict | None
    """The verdict of a suite run with `against`, once it has ended."""
    schedule: UUID | None
    """The schedule that started it."""
    diagnosis: Diagnosis | None
    """Which of a schedule's cases dropped and which are flaky, once the suite run has ended."""
    usage: Spend
    known_usage: Spend | None
    """A lower bound on usage, given when an interrupted call left `usage` unknown."""
    warnings: list[str]
    """While it runs, these say that no worker is running or that a provider's rate limit slows it.

    Afterwards they tell of a broad drop, or of runs outside their baseline's bounds.
    """
    author: str
    url: str
    created_at: datetime
    finished_at: datetime | None


class ResultOut(PassRate, Shape):
    id: UUID
    name: str
    test_case: UUID | None
    status: Progress
    reason: str
    verdict: Conclusion | None
    """How the comparison with `against` classified the case's failure."""
    diagnosis: Group | None
    """How a schedule's suite run classified the case's failure."""
    regraded: bool
    """Its stored conversations were graded again. Each run's `regraded_from` is the original."""
    repeats: int
    failed: int
    errored: int
    usage: Spend
    total_ms: int
    run: UUID
    """The run to read first. A failed run is preferred, then an errored one, then one with a
    warning, then the first.
    """
    ending: Ending | None = None
    """How `run` ended."""
    warnings: list[str]
    """Reasons to doubt the verdict, from all its repeats."""
    url: str
    output: str | None = None
    evaluations: list[EvaluationResult] = []
    checks_nothing: bool = False
    stand_in: bool = False


class ResultQuery(Paging):
    warned: bool = False
    """Lists only the cases that have warnings."""
    status: Progress | None = None


def _shown_suite_runs(view: Resource, suites: Sequence[SuiteRun]) -> list[SuiteRunOut]:
    warned = warned_counts(view.workspace_id, suites)
    return [shown_suite_run(view, suite, warned.get(suite.id, 0)) for suite in suites]


def shown_suite_run(view: Resource, suite: SuiteRun, warned: int | None = None) -> SuiteRunOut:
    is_running = suite.status == "running"
    warning = delay_warning(view.workspace_id, suite_run_id=suite.id) if is_running else None
    return SuiteRunOut.model_validate(
        vars(suite)
        | {
            "assistant": suite.assistant.slug,
            "version": {"number": suite.version_number, "hash": suite.spec_hash},
            "counts": suite,
            "schedule": suite.schedule_id,
            "warned": warned_in(suite).count() if warned is None else warned,
            "usage": vars(suite),
            "known_usage": known_spend(suite),
            "pass_k": [] if suite.cancelled else suite.pass_k,
            "warnings": [warning] if warning else suite.warnings,
            "url": view.link(f"/suite-runs/{suite.id}"),
        }
    )


def _shown_results(view: Resource, suite: SuiteRun, results: Sequence[Result]) -> list[ResultOut]:
    verdicts = {case["name"]: case["verdict"] for case in (suite.verdict or {}).get("cases", [])}
    found = {case["name"]: case["outcome"] for case in (suite.diagnosis or {}).get("cases", [])}
    warnings = warnings_of(view.workspace_id, [result.id for result in results])
    logged = summaries(view.workspace_id, [result.run_id for result in results])
    return [
        ResultOut.model_validate(
            logged.get(result.run_id, {})
            | vars(result)
            | dict(pass_rate(result.passed, result.failed))
            | {
                "verdict": verdicts.get(result.case_name),
                "diagnosis": found.get(result.case_name),
                "name": result.case_name,
                "regraded": result.played_in is not None,
                "warnings": warnings.get(result.id, [])
                + [UNPROVED] * (result.status == "passed" and not result.trusted),
                "test_case": result.test_case_id,
                "usage": vars(result),
                "run": result.run_id,
                "url": view.link(f"/runs/{result.run_id}"),
            }
        )
        for result in results
    ]


class SuiteRunResource(Resource):
    def suite_run(self, suite_id: UUID) -> SuiteRun:
        return SuiteRun.objects.find(self.workspace_id, "assistant", id=suite_id)


class SuiteRuns(Resource):
    @operation("read", "test", query=Paging, returns=page_of(SuiteRunOut))
    def get(self, slug: str, query: Paging) -> Any:
        """List suite runs, newest first"""
        rows = suite_runs_of(self.assistant(slug), with_scheduled=True).select_related("assistant")
        return page(self, rows, query, lambda found: _shown_suite_runs(self, found))

    @operation(
        "test", body=SuiteRequest, returns=SuiteRunOut, status=202, headers=["Idempotency-Key"]
    )
    def post(self, slug: str, body: SuiteRequest) -> Any:
        """Start a suite run

        With an empty body it runs every active case on the draft.
        """
        assistant = self.assistant(slug)
        with self.once(ordered_id) as suite_id:
            suite = start_suite_run(self.actor, assistant, body, suite_id=suite_id)
        return shown_suite_run(self, suite)


class SuiteEstimate(Resource):
    @operation("read", "test", body=SuiteRequest, returns=Estimate)
    def post(self, slug: str, body: SuiteRequest) -> Any:
        """Estimate a suite run from earlier runs, and start nothing"""
        return estimate(self.assistant(slug), body)


class OneSuiteRun(SuiteRunResource):
    @operation("read", "test", query=Waiting, returns=SuiteRunOut)
    def get(self, id: UUID, query: Waiting) -> Any:
        """Read a suite run's progress or verdict"""
        suite = self.suite_run(id)
        if suite.finished_at or not query.wait:
            return shown_suite_run(self, suite)
        going = SuiteRun.objects.by_id(self.workspace_id, [id]).filter(status="running")
        return respond_when(
            lambda: not going.exists(),
            lambda: json_response(shown_suite_run(self, self.suite_run(id))),
            query.wait,
        )


class CancelSuiteRun(SuiteRunResource):
    @operation("test", returns=SuiteRunOut)
    def post(self, id: UUID) -> Any:
        """Cancel a suite run"""
        return shown_suite_run(self, cancel_suite_run(self.suite_run(id)))


class Results(SuiteRunResource):
    @operation("read", "test", query=ResultQuery, returns=page_of(ResultOut))
    def get(self, id: UUID, query: ResultQuery) -> Any:
        """List a suite run's results, a row for each case"""
        suite = self.suite_run(id)
        results = results_of(suite)
        if query.status:
            results = results.filter(status=query.status)
        if query.warned:
            results = results.filter(id__in=warned_in(suite).values("id"))
        return page(self, results, query, lambda found: _shown_results(self, suite, found))
