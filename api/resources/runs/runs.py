"""The routes that list, read and cancel single runs."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from pydantic import Field

from api.deferred import respond_when
from api.paging import Paging, next_link
from api.resource import Resource, Shape, json_response, operation
from assistants.models import Assistant
from engine.logs.run_log import (
    Ending,
    EvaluationResult,
    Pending,
    RunLog,
    SandboxLog,
    Status,
    Timing,
    Turn,
    Usage,
)
from engine.schema.base import Strict
from runs.models import Run
from runs.queue.cancelling import cancel_run
from runs.queue.delays import run_delay_warning
from runs.reading import inline_suite_runs, log_of, summaries
from runs.search import RunSearch, search_runs
from workspaces.errors import NotFound


class VersionRef(Shape):
    number: int | None
    """The version's number, or null for a draft or an inline Spec."""
    hash: str


class ListedRunOut(Shape):
    id: UUID
    source: Literal["test", "api", "bench", "trace"]
    assistant: str
    test_case: UUID | None
    name: str | None
    """The case's name when it ran."""
    suite_run: UUID | None
    inline: bool
    """True if its suite run was given a Spec or cases, as from a suite file."""
    version: VersionRef
    purpose: str
    evidence_key: str
    regraded_from: UUID | None
    """The run that played the conversation, if this run only graded it again."""
    status: Status
    reason: str
    ending: Ending | None
    output: str | None = None
    evaluations: list[EvaluationResult]
    usage: Usage
    timing: Timing
    variables: dict[str, str]
    checks_nothing: bool
    offline: bool
    stand_in: bool
    """True if a script answered in place of the model."""
    warnings: list[str]
    pending: Pending | None
    url: str
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class RunOut(ListedRunOut):
    turns: list[Turn]
    sandbox: SandboxLog | None = None
    """This is set if the run used a sandbox, and holds the state in which that ended."""


class RunQuery(RunSearch, Paging):
    pass


class ListedRunOutPage(Shape):
    results: list[ListedRunOut]
    next: str | None
    stopped_early: bool
    """The search ran out of time before the page was full. Follow `next` to search older runs."""


class Waiting(Strict):
    wait: float = Field(0, ge=0, le=60)
    """Wait at most this many seconds for the run to end before answering."""


_NO_LOG = RunLog().model_dump()


def _fields(view: Resource, run: Run, slug: str) -> dict[str, Any]:
    return {
        **{name: getattr(run, name) for name in ("id", "source", "purpose", "evidence_key")},
        **{name: getattr(run, name) for name in ("status", "reason", "ending")},
        **{name: getattr(run, name) for name in ("created_at", "started_at", "finished_at")},
        "assistant": slug,
        "test_case": run.test_case_id,
        "regraded_from": run.regraded_from,
        "name": run.case_name or None,
        "suite_run": run.suite_run_id,
        "version": {"number": run.version_number, "hash": run.spec_hash},
        "url": view.link(f"/runs/{run.id}"),
    }


def listed_runs(view: Resource, runs: Sequence[Run]) -> list[ListedRunOut]:
    assistants = Assistant.objects.by_id(view.workspace_id, {run.assistant_id for run in runs})
    slugs = dict(assistants.values_list("id", "slug"))
    logged = summaries(view.workspace_id, [run.id for run in runs])
    inline = inline_suite_runs(view.workspace_id, runs)
    return [
        ListedRunOut.model_validate(
            _NO_LOG
            | logged.get(run.id, {})
            | _fields(view, run, slugs[run.assistant_id])
            | {"inline": run.suite_run_id in inline}
        )
        for run in runs
    ]


def shown_run(view: Resource, run: Run) -> RunOut:
    log = log_of(run)  # This is read first, so that the summary is never older than the turns.
    shown = RunOut(**dict(listed_runs(view, [run])[0]), turns=[])
    if delay := run_delay_warning(run):
        shown.warnings = [delay]
    elif log and run.status != "queued":
        shown.turns, shown.evaluations = log.turns, log.evaluations
        shown.sandbox = log.sandbox
    return shown


class RunResource(Resource):
    def run(self, run_id: UUID) -> Run:
        """Find the run. A key with only the scope `test` cannot see production or bench runs."""
        run = Run.objects.find(self.workspace_id, id=run_id)
        if run.source != "test" and "read" not in self.actor.scopes:
            raise NotFound("There is no such run.")
        return run


class Runs(Resource):
    @operation("read", "test", query=RunQuery, returns=ListedRunOutPage)
    def get(self, query: RunQuery) -> Any:
        """List or search runs, newest first"""
        found = search_runs(
            self.workspace_id,
            query,
            size=query.page_size,
            cursor=query.cursor,
            only_tests="read" not in self.actor.scopes,
        )
        return ListedRunOutPage(
            results=listed_runs(self, found.runs),
            next=next_link(self, found.cursor) if found.cursor else None,
            stopped_early=found.stopped_early,
        )


class OneRun(RunResource):
    @operation("read", "test", query=Waiting, returns=RunOut)
    def get(self, id: UUID, query: Waiting) -> Any:
        """Read a run and its log"""
        run = self.run(id)
        if run.finished_at or not query.wait:
            return shown_run(self, run)
        # A paused turn has an ending, and waits for its caller rather than for us.
        going = Run.objects.by_id(self.workspace_id, [id]).filter(finished_at=None)
        going = going.exclude(ending="waiting", lease_until=None)
        return respond_when(
            lambda: not going.exists(),
            lambda: json_response(shown_run(self, self.run(id))),
            query.wait,
        )


class CancelRun(RunResource):
    @operation("test", returns=RunOut)
    def post(self, id: UUID) -> Any:
        """Cancel a test run, and its case's other repeats"""
        return shown_run(self, cancel_run(self.run(id)))
