"""Lists the parts of the draft, each with the number of cases that cover it."""

from django.http import HttpResponse
from django.shortcuts import render

from assistants.models import Assistant
from dashboard.access import PageRequest, page
from engine.verdicts.coverage import Kind
from releases.coverage import coverage_of

# Each kind of part has a title, and a rule that says when a case covers it.
_KINDS: dict[Kind, tuple[str, str]] = {
    "tool": ("Tools", "A case must call it."),
    "guard": ("Guards", "It must act, and not only allow."),
    "approval": ("Approvals", "Its card must be shown."),
    "field": ("Fields", "A saved record must hold it."),
    "input": ("Inputs", "A form must be sent with it."),
    "document": ("Documents", "A search must return it."),
}


@page(get="read")
def coverage(request: PageRequest, assistant: Assistant) -> HttpResponse:
    found = coverage_of(assistant)
    parts, kinds = [*found.uncovered, *found.covered], []
    for kind, (title, rule) in _KINDS.items():
        if own := [part for part in parts if part.kind == kind]:
            reached = sum(part.cases > 0 for part in own)
            kinds.append({"title": title, "rule": rule, "parts": own, "reached": reached})
    context = {"coverage": found, "kinds": kinds, "total": len(parts)}
    return render(request, "insights/coverage.html", context)
