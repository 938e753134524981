"""Offers to grade conversations again, and shows how unsaved checks do on recent ones."""

from collections.abc import Sequence
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import render
from pydantic import Field

from assistants.models import Assistant
from assistants.versions import target_of
from dashboard.access import PageRequest, page
from engine.schema.base import Strict
from runs.models import Run
from runs.models.results import PREVIEW
from runs.queue.presence import worker_warning
from runs.reading import summaries
from runs.regrading.offers import regradable
from runs.regrading.previews import RUNS_TRIED


class _Tried(Strict):
    run: list[UUID] = Field(max_length=RUNS_TRIED)


@page(get="read")
def offer(request: PageRequest, assistant: Assistant) -> HttpResponse:
    """Draw the offer. It may read every case, so pages fetch it after they have loaded."""
    may_run = "test" in request.actor.scopes
    cases = regradable(assistant, target_of(assistant, "draft")) if may_run else []
    return render(request, "cases/regrade_offer.html", {"count": len(cases)})


@page(get="read")
def tried_checks(request: PageRequest, assistant: Assistant) -> HttpResponse:
    return draw_tried(request, _Tried.parse({"run": request.GET.getlist("run")}).run)


def draw_tried(request: PageRequest, run_ids: Sequence[UUID]) -> HttpResponse:
    """Draw each preview beside the verdict that its conversation had before."""
    workspace_id = request.assistant.workspace_id
    found = Run.objects.by_id(workspace_id, run_ids).filter(
        assistant=request.assistant, purpose=PREVIEW
    )
    runs = list(found.select_related("result").order_by("id"))
    linked = [id for run in runs for id in (run.regrade_source, run.regraded_from) if id]
    earlier = Run.objects.by_id(workspace_id, linked).select_related("result").in_bulk()
    logged = summaries(workspace_id, [run.id for run in runs])
    rows = [
        {
            "run": run,
            "before": earlier.get(run.regrade_source),
            "played": earlier.get(run.regraded_from),
            "summary": logged.get(run.id, {}),
        }
        for run in runs
    ]
    is_going = any(not run.finished_at for run in runs)
    context = {"rows": rows, "is_going": is_going, "delay": is_going and worker_warning()}
    return render(request, "cases/tried_checks.html", context)
