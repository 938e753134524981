"""Lists the flaky cases."""

from django.http import HttpResponse
from django.shortcuts import render

from assistants.models import Assistant
from dashboard.access import PageRequest, page
from runs.results.repeats import flakiest_cases


@page(get="read")
def flaky(request: PageRequest, assistant: Assistant) -> HttpResponse:
    return render(request, "insights/flaky.html", {"cases": flakiest_cases(assistant)})
