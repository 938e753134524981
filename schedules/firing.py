"""Fires a schedule: one transaction claims its time and creates its suite run.

So a time is either still due or has its suite run, whenever a worker dies. A firing that cannot
start is a suite run too, which errors at once and so raises the event that any other would.
"""

import logging
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import InterfaceError, OperationalError
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from engine.errors import OWN_ERROR, Invalid
from runs.models import SuiteRun
from runs.results.ordering import ordered_id
from runs.results.totals import conclude
from runs.suites.starting import plan_suite_run
from schedules.authority import actor_of
from schedules.models import Firing, Schedule
from schedules.requests import ScheduledSuite
from schedules.times import next_time
from workspaces.actors import Actor
from workspaces.db.locks import locked
from workspaces.errors import Conflict, Denied

logger = logging.getLogger(__name__)

AUTHOR = "a schedule"
_AFTER_AN_UNKNOWN_ZONE = timedelta(days=1)

Plan = dict[str, Any]


def due_schedules() -> QuerySet[Schedule]:
    """Select those whose time has come. One that is still running stays due until it has ended."""
    running = SuiteRun.everywhere.filter(
        workspace=OuterRef("workspace"),
        assistant=OuterRef("assistant"),
        schedule_id=OuterRef("id"),
        finished_at=None,
    )
    return Schedule.everywhere.filter(~Exists(running), next_at__lte=timezone.now())


def fire_if_due(workspace_id: UUID, schedule_id: UUID) -> None:
    """Fire once, however many of its times have passed. It may raise Busy or NotFound."""
    schedule = Schedule.objects.find(workspace_id, "assistant", id=schedule_id)
    due = due_schedules().filter(id=schedule_id)
    if not due.exists():
        return
    suite, plan = _planned(schedule)
    with locked(workspace_id, wait=False):
        # Another worker may have fired it since it was read, or someone may have changed it.
        if not (now := due.first()) or _settings(now) != _settings(schedule):
            return
        try:
            now.next_at = next_time(schedule.cron, schedule.timezone, timezone.now())
        except KeyError:
            now.next_at = timezone.now() + _AFTER_AN_UNKNOWN_ZONE
            suite.reason, plan = f"This server lacks the time zone {schedule.timezone}.", None
        now.save(update_fields=["next_at"])
        suite.id, suite.author = ordered_id(workspace_id), AUTHOR
        _create(suite, Firing(plan=plan, due_at=schedule.next_at))


def fire_now(actor: Actor, schedule_id: UUID, *, suite_id: UUID | None = None) -> SuiteRun:
    """Do now what the next time would do, and leave that time as it is.

    Given the `suite_id` of a suite run that exists, return it and start nothing.
    """
    schedule = Schedule.objects.find(actor.workspace, "assistant", id=schedule_id)
    suite, plan = _planned(schedule)
    with locked(actor.workspace.id) as workspace:
        Schedule.objects.find(workspace, id=schedule_id)
        suite.id, suite.author = suite_id or ordered_id(workspace.id), actor.name
        if made := SuiteRun.objects.by_id(workspace.id, [suite.id]).first():
            return made
        own = SuiteRun.objects.of(workspace).filter(
            assistant=schedule.assistant, schedule_id=schedule_id
        )
        if own.filter(finished_at=None).exists():
            raise Conflict("This schedule is running, and it never overlaps itself.", "running")
        _create(suite, Firing(plan=plan))
    return suite


def _settings(schedule: Schedule) -> tuple[object, ...]:
    return schedule.next_at, schedule.cron, schedule.timezone, schedule.suite_run, schedule.runs_as


def _planned(schedule: Schedule) -> tuple[SuiteRun, Plan | None]:
    """Return the unsaved suite run with its plan, or with the reason why it cannot have one."""
    assistant = schedule.assistant
    suite = SuiteRun(
        workspace_id=schedule.workspace_id,
        assistant=assistant,
        schedule_id=schedule.id,
        spec_hash=assistant.draft_hash,
    )
    try:
        request = ScheduledSuite.parse(schedule.suite_run)
        selection, _ = plan_suite_run(actor_of(schedule), suite, request)
    except Invalid as error:
        suite.reason = error.problems[0].message
    except Denied as error:
        suite.reason = str(error)
    except (OperationalError, InterfaceError):
        raise
    except Exception:
        logger.exception("Schedule %s cannot start.", schedule.id)
        suite.reason = OWN_ERROR
    else:
        if suite.against_version == suite.version_number:
            suite.against_version = None  # Only its earlier record can tell on a version itself.
        inline = [case.name for case in selection.inline]
        return suite, {"request": request.body, "stored": selection.stored, "inline": inline}
    return suite, None


def _create(suite: SuiteRun, firing: Firing) -> None:
    assert suite.schedule_id
    suite.save(force_insert=True)
    firing.id, firing.suite_run, firing.schedule_id = suite.id, suite, suite.schedule_id
    firing.workspace_id, firing.assistant_id = suite.workspace_id, suite.assistant_id
    firing.save(force_insert=True)
    if firing.plan is None:
        suite.total = 0
        conclude(suite, "errored", f"The schedule could not start. {suite.reason}")
