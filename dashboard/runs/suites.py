"""Lists an assistant's suite runs, and shows one with a row for each case."""

from typing import Literal
from uuid import UUID

from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.urls import reverse

from api.resources.cases.exports import results_response
from assistants.models import Assistant
from dashboard import responses
from dashboard.access import PageRequest, page
from dashboard.cases.trend import trend_of
from dashboard.editing.forms import given
from dashboard.navigation import SUITE_RUN_ACTIONS, links
from dashboard.paging import id_in, paged
from dashboard.schedules.showing import diagnosis_shown
from engine.schema.base import Label, Strict
from runs.models import SuiteRun
from runs.queue.cancelling import cancel_suite_run
from runs.queue.delays import delay_warning
from runs.reading import headline_of, results_of, suite_runs_of, summaries
from runs.results.repeats import pass_rate
from runs.results.warnings import warned_in, warnings_of
from runs.suites.spending import known_spend
from schedules.reading import schedules_of
from workspaces.db.search import containing

_VERDICTS_SHOWN = 100


class ResultFilter(Strict):
    status: Literal["running", "passed", "failed", "errored", "cancelled", "warned"] | None = None
    search: Label | None = None


@page(get="read")
def suite_runs(request: PageRequest, assistant: Assistant) -> HttpResponse:
    every = suite_runs_of(assistant, with_variants=True, with_scheduled=True)
    found = paged(request, every.defer("verdict", "diagnosis"))
    busy = any(suite.status == "running" for suite in found.rows)
    context = {
        "page": found,
        "rows": [(suite, known_spend(suite)) for suite in found.rows],
        "trend": trend_of(assistant),
        "busy": busy,
        "delay": busy and delay_warning(assistant.workspace_id, assistant_id=assistant.id),
    }
    return render(request, "runs/suites.html", context)


@page(get="read", of=SuiteRun)
def suite_run(request: PageRequest, id: UUID) -> HttpResponse:
    suite = SuiteRun.objects.find(request.actor.workspace, "assistant", id=id)
    request.assistant = suite.assistant
    wanted = ResultFilter.parse(given(request.GET, ResultFilter.model_fields))
    results = results_of(suite).defer("baseline")
    if wanted.status == "warned":
        results = results.filter(id__in=warned_in(suite).values("id"))
    elif wanted.status:
        results = results.filter(status=wanted.status)
    if wanted.search:
        results = results.filter(containing(wanted.search, "case_name"))
    found = paged(request, results, oldest_first=True)
    logged = summaries(suite.workspace_id, [result.run_id for result in found.rows])
    examined = (suite.verdict or {}).get("cases", [])
    verdicts = {case["name"]: case["verdict"] for case in examined}
    verdicts |= {case["name"]: case["outcome"] for case in (suite.diagnosis or {}).get("cases", [])}
    counts = {state: getattr(suite, state) for state in ("passed", "failed", "errored")}
    counts["warned"] = warned_in(suite).count()
    warnings = warnings_of(suite.workspace_id, [result.id for result in found.rows])
    context = {
        "tab": "Suite runs",
        "suite": suite,
        "headline": headline_of(suite).capitalize(),
        "known": known_spend(suite),
        "took_ms": suite.finished_at
        and round((suite.finished_at - suite.created_at).total_seconds() * 1000),
        "wanted": wanted,
        "counts": {"all": suite.total},
        "chips": [*counts.items(), ("running", suite.pending), ("cancelled", suite.cancelled)],
        "page": found,
        "rows": [
            (
                result,
                pass_rate(result.passed, result.failed),
                verdicts.get(result.case_name),
                logged.get(result.run_id, {}),
                warnings.get(result.id, []),
            )
            for result in found.rows
        ],
        "examined": examined[:_VERDICTS_SHOWN],
        "diagnosis": diagnosis_shown(suite),
        "has_schedule": suite.schedule_id
        and schedules_of(suite.assistant).filter(id=suite.schedule_id).exists(),
        "has_regressions": "regressed" in verdicts.values(),
        "unlisted": len(examined[_VERDICTS_SHOWN:]),
        "busy": not suite.finished_at,
        "delay": not suite.finished_at and delay_warning(suite.workspace_id, suite_run_id=id),
        "actions": links(request, SUITE_RUN_ACTIONS, suite.id),
        "open_run": id_in(request, "run"),
    }
    return render(request, "runs/suite.html", context)


@page(get="read", of=SuiteRun)
def download(request: PageRequest, id: UUID) -> StreamingHttpResponse:
    return results_response(request, SuiteRun.objects.find(request.actor.workspace, id=id))


@page(post="test", of=SuiteRun)
def cancel(request: PageRequest, id: UUID) -> HttpResponse:
    cancel_suite_run(SuiteRun.objects.find(request.actor.workspace, id=id))
    return responses.changed(request, reverse("suite-run", args=[id]))
