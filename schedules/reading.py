"""Reads schedules, their firings, and what is about to go wrong with them."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from assistants.models import Assistant
from assistants.readiness import Readiness
from assistants.versions import versions_of
from engine.errors import Invalid
from runs.queue.presence import worker_warning
from runs.suites.selection import select_cases
from schedules.authority import actor_of
from schedules.models import Firing, Schedule
from schedules.requests import ScheduledSuite
from schedules.times import times_after
from webhooks.deliveries import is_failing
from webhooks.models import Webhook
from workspaces.errors import Denied

TIMES_SHOWN = 5
NO_WEBHOOK = "Nobody is told when a firing fails, since no webhook takes suite_run.failed."
FAILING_WEBHOOKS = (
    "A failed firing may go unheard: every webhook that would report it failed its last delivery."
)


def schedules_of(assistant: Assistant) -> QuerySet[Schedule]:
    found = Schedule.objects.of(assistant.workspace_id).filter(assistant=assistant)
    return found.select_related("assistant").order_by("id")


def firings_of(schedule: Schedule) -> QuerySet[Firing]:
    """Select the firings with their suite runs, newest first."""
    found = Firing.objects.of(schedule.workspace_id).filter(schedule_id=schedule.id)
    return found.select_related("suite_run").defer("plan", "suite_run__verdict").order_by("-id")


def next_times(schedule: Schedule) -> list[datetime]:
    if schedule.next_at is None:
        return []
    after = max(schedule.next_at, timezone.now())
    later = times_after(schedule.cron, schedule.timezone, after)
    return [schedule.next_at, *islice(later, TIMES_SHOWN - 1)]


def warnings_of(schedule: Schedule) -> list[str]:
    """Say what would keep the next firing from playing, or its failure from being reported."""
    unheard = why_unheard(schedule.workspace_id) if schedule.enabled else None
    return [*why_it_cannot_play(schedule), *filter(None, [unheard])]


def why_unheard(workspace_id: UUID) -> str | None:
    """Warn if a failed firing would reach no webhook, or only ones that are not working."""
    failures = {"suite_run.failed", "suite_run.finished"}
    enabled = Webhook.objects.of(workspace_id).filter(enabled=True)
    listening = [each for each in enabled if failures & set(each.events)]
    if not listening:
        return NO_WEBHOOK
    return FAILING_WEBHOOKS if all(map(is_failing, listening)) else None


def why_it_cannot_play(schedule: Schedule) -> list[str]:
    """Say what would keep the next firing from playing, as far as that is known beforehand."""
    return list(_warnings(schedule)) if schedule.enabled else []


def _warnings(schedule: Schedule) -> Iterator[str]:
    assistant = schedule.assistant
    if worker_warning():
        yield "No worker is running, so it cannot fire."
    last = firings_of(schedule).values_list("suite_run__status", flat=True).first()
    if last == "running" and schedule.next_at and schedule.next_at < timezone.now():
        yield "Its time has come, and it waits for the last firing to end."
    try:
        actor_of(schedule)
    except Denied as error:
        yield str(error)
    choice = schedule.suite_run["version"]
    number = assistant.published_version if choice == "published" else choice
    if number is None:
        yield "Nothing is published yet."
    elif number != "draft":
        version = versions_of(assistant).filter(number=number).first()
        yield from Readiness(assistant.workspace_id).why_not_served(version)
    try:
        select_cases(assistant, ScheduledSuite.parse(schedule.suite_run))
    except Invalid as error:
        yield error.problems[0].message
