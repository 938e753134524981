"""Adds, edits, pauses and deletes schedules."""

from itertools import islice
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from assistants.drafts import draft_of, editing
from assistants.models import Assistant
from assistants.versions import versions_of
from dashboard.access import PageRequest, page
from dashboard.cases.table import tags_of
from dashboard.editing.forms import given
from dashboard.editing.merging import Clash, drawn_from, editors_since, merged
from dashboard.nested import Choice, Group, Line, Lines, NestedForm, Node, Number
from dashboard.schedules.showing import local_times
from engine.errors import Invalid
from engine.wording import listing
from schedules.editing import create_schedule, delete_schedule, update_schedule
from schedules.models import Schedule
from schedules.reading import TIMES_SHOWN
from schedules.requests import CronTiming, ScheduleSettings
from schedules.times import in_words, times_after, zone_names

_NIGHTLY = {"cron": "0 3 * * *", "timezone": "UTC", "suite_run": {"version": "published"}}
_EXAMPLES = ("0 3 * * *", "0 7 * * MON-FRI", "0 */6 * * *", "0 * * * *", "0 6 * * MON")
_VERSIONS_OFFERED = 50
_IN_THE_FORM = ("version", "tags", "tool", "repeats")


@page(get="write", post="write")
def new(request: PageRequest, assistant: Assistant) -> HttpResponse:
    form = NestedForm(_nodes(assistant), _NIGHTLY, request.POST or None)
    if form.is_bound:
        try:
            made = create_schedule(request.actor, assistant, ScheduleSettings.parse(form.read()))
        except Invalid as error:
            form.show(error)
        else:
            return redirect("schedule", made.id)
    return render(request, "schedules/form.html", {"form": form})


@page(get="write", post="write", of=Schedule)
def edit(request: PageRequest, id: UUID) -> HttpResponse:
    schedule = Schedule.objects.find(request.actor.workspace, "assistant", id=id)
    assistant = request.assistant = schedule.assistant
    (base, based_on), clash = drawn_from(request, _editable(schedule)), None
    form = NestedForm(_nodes(assistant), base, request.POST or None)
    if form.is_bound:
        try:
            with editing(assistant):
                schedule = Schedule.objects.find(request.actor.workspace, id=id)
                wanted = merged(request, base, form.read(), _editable(schedule))
                body = _beyond_the_form(schedule) | wanted.get("suite_run", {})
                blank = {"cron": "", "timezone": "UTC"}
                update_schedule(request.actor, id, blank | wanted | {"suite_run": body})
        except Invalid as error:
            form.show(error)
        except Clash as error:
            clash = error
        else:
            messages.success(request, "Saved.")
            return redirect("schedule", id)
    context = {"tab": "Schedules", "schedule": schedule, "form": form, "based_on": based_on}
    context |= {"clash": clash, "kept": listing(list(_beyond_the_form(schedule)))}
    if clash:
        context["other_author"] = editors_since(request, "schedule.changed", subject=assistant.slug)
    return render(request, "schedules/form.html", context)


@page(get="read")
def times(request: PageRequest, assistant: Assistant) -> HttpResponse:
    """Show what the typed line means."""
    try:
        timing = CronTiming.parse({"cron": ""} | given(request.GET, CronTiming.model_fields))
    except Invalid as error:
        return render(request, "schedules/times.html", {"problem": error.problems[0].message})
    coming = islice(times_after(timing.cron, timing.timezone, timezone.now()), TIMES_SHOWN)
    context = {"words": in_words(timing.cron), "times": local_times(coming, timing.timezone)}
    return render(request, "schedules/times.html", context)


@page(post="write", of=Schedule)
def enable(request: PageRequest, id: UUID) -> HttpResponse:
    update_schedule(request.actor, id, {"enabled": request.POST.get("enabled") == "true"})
    return redirect("schedule", id)


@page(post="write", of=Schedule)
def delete(request: PageRequest, id: UUID) -> HttpResponse:
    schedule = Schedule.objects.find(request.actor.workspace, "assistant", id=id)
    delete_schedule(request.actor, id)
    messages.success(request, "Deleted the schedule. Its suite runs are kept.")
    return redirect("schedules", schedule.assistant.slug)


def _editable(schedule: Schedule) -> dict[str, Any]:
    body = {key: value for key, value in schedule.suite_run.items() if key in _IN_THE_FORM}
    return {"cron": schedule.cron, "timezone": schedule.timezone, "suite_run": body}


def _beyond_the_form(schedule: Schedule) -> dict[str, Any]:
    return {key: value for key, value in schedule.suite_run.items() if key not in _IN_THE_FORM}


def _nodes(assistant: Assistant) -> list[Node]:
    numbers = versions_of(assistant).order_by("-number").values_list("number", flat=True)
    versions = {"published": "The published version", "draft": "The draft"}
    versions |= {str(number): f"Version {number}" for number in numbers[:_VERSIONS_OFFERED]}
    tools = [tool.id for tool in draft_of(assistant).tools]
    in_use = listing(list(tags_of(assistant)))
    about_tags = "One on each line. With none, every active case runs."
    selection: list[Node] = [
        Choice("version", "Play on", versions, default="published", size="part"),
        Number("repeats", "Repeats", placeholder="As each case says", size="part"),
        Lines(
            "tags",
            "Only cases with any of these tags",
            help=f"{about_tags} In use: {in_use}." if in_use else about_tags,
        ),
        Line("tool", "Only cases that use this tool", suggestions=tools, size="part", more=True),
    ]
    about_cron = "Minute, hour, day of month, month and weekday."
    return [
        Line("cron", "Cron line", code=True, suggestions=_EXAMPLES, size="part", help=about_cron),
        Line("timezone", "Time zone", placeholder="UTC", suggestions=zone_names(), size="part"),
        Group("suite_run", "", selection),
    ]
