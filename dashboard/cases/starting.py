"""Runs one case, and serves the dialog that starts a suite run."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect, trigger_client_event

from assistants.drafts import draft_of
from assistants.models import Assistant
from assistants.versions import target_of, versions_of
from dashboard import responses
from dashboard.access import PageRequest, page
from dashboard.cases import table
from dashboard.editing.forms import given
from engine import limits
from engine.errors import Invalid
from runs.queue.presence import worker_warning
from runs.regrading.offers import regradable
from runs.suites.estimates import estimate
from runs.suites.selection import SuiteRequest
from runs.suites.starting import start_case, start_suite_run
from testcases.models import TestCase

_VERSIONS_OFFERED = 50
_LABELS = {"repeats": "Repeats", "version": "Version", "against": "Against", "tool": "Tool"}


@page(post="test", of=TestCase)
def run_case(request: PageRequest, id: UUID) -> HttpResponse:
    stored = TestCase.objects.find(request.actor.workspace, "assistant", id=id)
    run = start_case(stored)
    response = responses.changed(request, reverse("run", args=[run.id]))
    if "follow" in request.GET:
        trigger_client_event(response, "run-started", {"id": run.id})
    return response


@page(get="test", post="test")
def run_tests(request: PageRequest, assistant: Assistant) -> HttpResponse:
    if request.method == "POST":
        try:
            start_suite_run(request.actor, assistant, _asked(assistant, request.POST))
        except Invalid as error:
            return _refusal(request, error)
        tests = reverse("tests", args=[assistant.slug])
        if request.POST.get("which") == "regradable":  # The draft's pages make this offer too.
            return HttpResponseClientRedirect(tests)
        return responses.changed(request, tests)
    numbers = versions_of(assistant).order_by("-number").values_list("number", flat=True)
    context = {
        "which": request.GET.get("which", "all"),
        "selected": request.GET.getlist("case"),
        "filters": given(request.GET, table.TableFilter.model_fields),
        "tools": table.tools_of(draft_of(assistant)),
        "versions": numbers[:_VERSIONS_OFFERED],
        "most_repeats": limits.REPEATS,
    }
    return render(request, "cases/run_dialog.html", context)


@page(post="test")
def estimate_run(request: PageRequest, assistant: Assistant) -> HttpResponse:
    try:
        asked = _asked(assistant, request.POST)
        expected = estimate(assistant, asked)
    except Invalid as error:
        return _refusal(request, error)
    context = {
        "estimate": expected,
        "against": asked.against,
        "regrade": asked.regrade,
        "delay": worker_warning(),
    }
    return render(request, "cases/estimate.html", context)


def _asked(assistant: Assistant, posted: QueryDict) -> SuiteRequest:
    asked: dict[str, Any] = dict(given(posted, ("version", "repeats", "against", "regrade")))
    match posted.get("which", "all"):
        case "all":
            pass
        case "failed":
            asked["only_failed"] = True
        case "tool":
            asked["tool"] = posted.get("uses", "")
        case "selected":
            asked["test_cases"] = posted.getlist("case")
        case "regradable":
            cases = regradable(assistant, target_of(assistant, "draft"))
            asked["test_cases"] = [each.test_case_id for each in cases]
        case "shown":
            wanted = table.TableFilter.parse(given(posted, table.TableFilter.model_fields))
            shown = table.shown_cases(assistant, wanted)
            asked["test_cases"] = list(shown.values_list("id", flat=True))
        case _:
            raise Invalid.at("", "Choose which cases to run.")
    return SuiteRequest.parse(asked)


def _refusal(request: PageRequest, error: Invalid) -> HttpResponse:
    problems = [
        f"{_LABELS[each.field]}: {each.message}" if each.field in _LABELS else each.message
        for each in error.problems
    ]
    return render(request, "cases/estimate.html", {"problems": list(dict.fromkeys(problems))})
