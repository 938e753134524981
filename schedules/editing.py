"""Creates, changes and deletes schedules."""

from uuid import UUID

from django.utils import timezone

from assistants.drafts import editing
from assistants.models import Assistant
from assistants.versions import target_of
from engine import limits
from engine.errors import Invalid
from runs.suites.selection import select_cases
from runs.suites.starting import check_request, requested_spec
from schedules.models import Schedule
from schedules.reading import schedules_of
from schedules.requests import ScheduledSuite, ScheduleSettings
from schedules.times import next_time
from workspaces import audit
from workspaces.actors import Actor
from workspaces.db.locks import locked
from workspaces.errors import Conflict
from workspaces.ids import new_id


def create_schedule(
    actor: Actor,
    assistant: Assistant,
    settings: ScheduleSettings,
    *,
    schedule_id: UUID | None = None,
) -> Schedule:
    """Create a schedule. Given the `schedule_id` of one that exists, return that one."""
    _check(actor, assistant, settings.suite_run)
    schedule = Schedule(id=schedule_id or new_id(), workspace=actor.workspace, assistant=assistant)
    with editing(assistant):
        if made := schedules_of(assistant).filter(id=schedule.id).first():
            return made
        if schedules_of(assistant).count() >= limits.SCHEDULES:
            raise Conflict(f"An assistant has {limits.SCHEDULES} schedules at most.", "too_many")
        _save(actor, schedule, settings, "schedule.created")
    return schedule


def update_schedule(actor: Actor, schedule_id: UUID, changes: object) -> Schedule:
    """Change a schedule, which from then on runs with the rights of the actor's member."""
    schedule = Schedule.objects.find(actor.workspace, "assistant", id=schedule_id)
    wanted = ScheduleSettings.patched(schedule, changes).suite_run
    # A body that has gone stale, as by a deleted case, must not keep anyone from pausing it.
    if wanted.body != schedule.suite_run:
        _check(actor, schedule.assistant, wanted)
    with locked(actor.workspace.id):
        schedule = Schedule.objects.find(actor.workspace, "assistant", id=schedule_id)
        _save(actor, schedule, ScheduleSettings.patched(schedule, changes), "schedule.changed")
    return schedule


def delete_schedule(actor: Actor, schedule_id: UUID) -> None:
    """Delete a schedule. Its suite runs stay, and one that is under way runs to its end."""
    with locked(actor.workspace.id):
        schedule = Schedule.objects.find(actor.workspace, "assistant", id=schedule_id)
        _audit(actor, schedule, "schedule.deleted")
        schedule.delete()


def _check(actor: Actor, assistant: Assistant, request: ScheduledSuite) -> None:
    """Refuse a wrong body. That nothing is published or selected may change before it fires."""
    try:
        check_request(actor, assistant, request)
        if request.version != "published":
            requested_spec(assistant, request)
        if isinstance(request.against, int):
            target_of(assistant, request.against, "against")
        select_cases(assistant, request)
    except Invalid as error:
        if lasting := [each for each in error.problems if each.code != "nothing_selected"]:
            raise Invalid(lasting).under("suite_run") from None


def _save(actor: Actor, schedule: Schedule, settings: ScheduleSettings, action: str) -> None:
    timing = settings.cron, settings.timezone
    if not settings.enabled:
        schedule.next_at = None
    elif schedule.next_at is None or timing != (schedule.cron, schedule.timezone):
        schedule.next_at = next_time(*timing, timezone.now())
    schedule.cron, schedule.timezone = timing
    schedule.suite_run, schedule.enabled = settings.suite_run.body, settings.enabled
    schedule.runs_as = actor.person
    schedule.save()
    _audit(actor, schedule, action)


def _audit(actor: Actor, schedule: Schedule, action: str) -> None:
    shown = {name: getattr(schedule, name) for name in ("cron", "timezone", "enabled")}
    audit.record(actor, action, schedule.assistant.slug, schedule=str(schedule.id), **shown)
