"""Where a suite is weak: cases that cannot make up their mind, and parts that none reaches."""

from django.http import HttpResponse
from django.shortcuts import render

from assistants.models import Assistant
from dashboard.access import Visit, page
from engine.verdicts.coverage import Kind
from releases.coverage import coverage_of
from runs.results.repeats import flakiest_cases

# Each kind's title, and what it takes to reach one.
_KINDS: dict[Kind, tuple[str, str]] = {
    "tool": ("Tools", "A case must call it."),
    "guard": ("Guards", "It must act, and not only allow."),
    "approval": ("Approvals", "Its card must be shown."),
    "field": ("Fields", "A saved record must hold it."),
    "input": ("Inputs", "A form must be sent with it."),
    "document": ("Documents", "A search must return it."),
}


@page(get="read")
def flaky(request: Visit, assistant: Assistant) -> HttpResponse:
    return render(request, "insights/flaky.html", {"cases": flakiest_cases(assistant)})


@page(get="read")
def coverage(request: Visit, assistant: Assistant) -> HttpResponse:
    found = coverage_of(assistant)
    parts, kinds = [*found.uncovered, *found.covered], []
    for kind, (title, rule) in _KINDS.items():
        if own := [part for part in parts if part.kind == kind]:
            reached = sum(part.cases > 0 for part in own)
            kinds.append({"title": title, "rule": rule, "parts": own, "reached": reached})
    context = {"coverage": found, "kinds": kinds, "total": len(parts)}
    return render(request, "insights/coverage.html", context)
