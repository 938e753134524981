"""Shows and edits baselines, and lists the runs that took a path outside theirs."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import content_disposition_header

from assistants.models import Assistant
from dashboard import responses
from dashboard.access import PageRequest, page
from engine import limits
from engine.errors import Invalid
from engine.formats.json_text import read_json
from engine.schema.base import Strict
from engine.verdicts.baselines import BaselineFile, file_text
from engine.wording import counted
from runs.baselines import building
from runs.baselines.departures import departures
from runs.baselines.store import baseline_file, baselines_of, load_file


class _Chosen(Strict):
    run: UUID


@page(get="read")
def baselines(request: PageRequest, assistant: Assistant) -> HttpResponse:
    return _draw(request)


@page(post="write")
def update(request: PageRequest, assistant: Assistant) -> HttpResponse:
    wanted = building.Rebuild.parse({"min_runs": request.POST.get("min_runs", "")})
    return _draw(request, rebuilt=building.rebuild(request.actor, assistant, wanted))


@page(post="write")
def accept(request: PageRequest, assistant: Assistant) -> HttpResponse:
    given = {name: request.POST.get(name, "") for name in ("run", "reason")}
    accepted = building.accept(request.actor, assistant, building.Acceptance.parse(given))
    messages.success(request, f'Accepted the new path of "{accepted.name}".')
    return responses.back(request, reverse("baselines", args=[assistant.slug]))


@page(post="write")
def start(request: PageRequest, assistant: Assistant) -> HttpResponse:
    chosen = _Chosen.parse({"run": request.POST.get("run", "")})
    name = building.start_from(request.actor, assistant, chosen.run)
    messages.success(request, f'This path is the baseline of "{name}". Run the case again.')
    return responses.back(request, reverse("baselines", args=[assistant.slug]))


@page(post="write")
def switch_on(request: PageRequest, assistant: Assistant) -> HttpResponse:
    building.switch_on(request.actor, assistant)
    messages.success(request, "The draft holds every case to its baseline.")
    return redirect("baselines", assistant.slug)


@page(get="read", post="write")
def file(request: PageRequest, assistant: Assistant) -> HttpResponse:
    if request.method == "POST":
        loaded = load_file(request.actor, assistant, _uploaded(request))
        messages.success(request, f"Loaded the baselines of {counted(len(loaded.cases), 'case')}.")
        return redirect("baselines", assistant.slug)
    download = content_disposition_header(True, f"{assistant.slug}.baselines.json") or ""
    return HttpResponse(
        file_text(baseline_file(assistant)),
        content_type="application/json",
        headers={"Content-Disposition": download},
    )


def _uploaded(request: PageRequest) -> BaselineFile:
    if not (files := request.FILES.getlist("file")):
        raise Invalid.at("file", "Choose a file.")
    if (files[0].size or 0) > limits.JSON_REQUEST_BYTES:
        raise Invalid.at("file", f"Larger than {limits.JSON_REQUEST_BYTES // limits.MB} MB.")
    try:
        data = read_json(files[0].read())
    except ValueError as error:
        raise Invalid.at("file", f"This is not JSON: {error}") from None
    return BaselineFile.parse(data)


def _draw(request: PageRequest, **context: Any) -> HttpResponse:
    known = list(baselines_of(request.assistant).items())
    context |= {
        "known": Paginator(known, 100).get_page(request.GET.get("page")),
        "found": departures(request.assistant),
        "is_on": building.checks_every_case(request.assistant),
        "most_runs": limits.BASELINE_WINDOW,
    }
    return render(request, "insights/baselines.html", context)
