"""Lists an assistant's schedules, and shows one with its firings."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import redirect, render

from assistants.models import Assistant
from dashboard.access import PageRequest, page
from dashboard.paging import id_in, paged
from dashboard.schedules.showing import diagnosis_shown, local_times, what_it_plays
from runs.reading import headline_of
from schedules.firing import fire_now
from schedules.models import Schedule
from schedules.reading import (
    NO_WEBHOOK,
    firings_of,
    next_times,
    schedules_of,
    why_it_cannot_play,
    why_unheard,
)
from schedules.times import in_words


@page(get="read")
def schedules(request: PageRequest, assistant: Assistant) -> HttpResponse:
    rows = [_shown(each) for each in schedules_of(assistant)]
    context = {
        "rows": rows,
        "busy": any(row["is_running"] for row in rows),
        **_listeners(assistant.workspace_id),
    }
    return render(request, "schedules/list.html", context)


@page(get="read", of=Schedule)
def schedule(request: PageRequest, id: UUID) -> HttpResponse:
    found = Schedule.objects.find(request.actor.workspace, "assistant", id=id)
    request.assistant = found.assistant
    firings = paged(request, firings_of(found).defer("suite_run__diagnosis"), size=30)
    ended = firings_of(found).exclude(suite_run__finished_at=None).first()
    context = _shown(found) | {
        "tab": "Schedules",
        "page": firings,
        "firings": [
            (each, each.suite_run, *local_times([each.created_at], found.timezone))
            for each in firings.rows
        ],
        "diagnosis": ended and diagnosis_shown(ended.suite_run),
        **_listeners(found.workspace_id),
        "open_run": id_in(request, "run"),
    }
    return render(request, "schedules/schedule.html", context)


@page(post="test", of=Schedule)
def run(request: PageRequest, id: UUID) -> HttpResponse:
    fire_now(request.actor, id)
    return redirect("schedule", id)


def _shown(schedule: Schedule) -> dict[str, Any]:
    last = firings_of(schedule).first()
    return {
        "schedule": schedule,
        "words": in_words(schedule.cron),
        "plays": what_it_plays(schedule.suite_run),
        "times": local_times(next_times(schedule), schedule.timezone),
        "warnings": why_it_cannot_play(schedule),
        "last": last and last.suite_run,
        "headline": last and headline_of(last.suite_run).capitalize(),
        "is_running": last and not last.suite_run.finished_at,
    }


def _listeners(workspace_id: UUID) -> dict[str, Any]:
    unheard = why_unheard(workspace_id)
    return {"unheard": unheard, "needs_a_webhook": unheard == NO_WEBHOOK}
