"""The routes of schedules, which run a suite at set times."""

from datetime import datetime
from typing import Any
from uuid import UUID

from api.paging import Paging, page, page_of
from api.resource import Resource, Shape, operation
from api.resources.runs.suite_runs import Progress, SuiteRunOut, shown_suite_run
from runs.results.ordering import ordered_id
from schedules import editing
from schedules.diagnosis import Diagnosis
from schedules.firing import fire_now
from schedules.models import Firing, Schedule
from schedules.reading import firings_of, next_times, schedules_of, warnings_of
from schedules.requests import ScheduleSettings
from schedules.times import in_words


class FiringOut(Shape):
    suite_run: UUID
    due_at: datetime | None
    """The time of the cron line that it answers. It is null if someone asked for the run."""
    fired_at: datetime
    status: Progress
    reason: str
    diagnosis: Diagnosis | None
    url: str


class ScheduleOut(Shape):
    id: UUID
    assistant: str
    cron: str
    timezone: str
    suite_run: dict[str, Any]
    enabled: bool
    description: str
    """The cron line in words."""
    next_at: datetime | None
    """It is null while the schedule is disabled, and past while its last firing still runs."""
    next_times: list[datetime]
    last_firing: FiringOut | None
    runs_as: str
    """The member who saved it last. It works for as long as they are an editor or owner."""
    warnings: list[str]
    """What would keep the next firing from playing, or its failure from being reported."""
    url: str
    created_at: datetime


class ScheduleResource(Resource):
    def schedule(self, schedule_id: UUID) -> Schedule:
        return Schedule.objects.find(self.workspace_id, "assistant", id=schedule_id)

    def shown_firing(self, firing: Firing) -> FiringOut:
        return FiringOut.model_validate(
            vars(firing.suite_run)
            | {
                "suite_run": firing.id,
                "due_at": firing.due_at,
                "fired_at": firing.created_at,
                "url": self.link(f"/suite-runs/{firing.id}"),
            }
        )

    def shown(self, schedule: Schedule) -> ScheduleOut:
        last = firings_of(schedule).first()
        return ScheduleOut.model_validate(
            vars(schedule)
            | {
                "assistant": schedule.assistant.slug,
                "description": in_words(schedule.cron),
                "next_times": next_times(schedule),
                "last_firing": last and self.shown_firing(last),
                "warnings": warnings_of(schedule),
                "url": self.link(f"/schedules/{schedule.id}"),
            }
        )


class Schedules(ScheduleResource):
    @operation("read", "write", query=Paging, returns=page_of(ScheduleOut))
    def get(self, slug: str, query: Paging) -> Any:
        """List an assistant's schedules"""
        rows = schedules_of(self.assistant(slug))
        return page(self, rows, query, lambda found: map(self.shown, found))

    @operation(
        "write", body=ScheduleSettings, returns=ScheduleOut, status=201, headers=["Idempotency-Key"]
    )
    def post(self, slug: str, body: ScheduleSettings) -> Any:
        """Add a schedule

        Without `suite_run`, it runs every active case on the published version.
        """
        assistant = self.assistant(slug)
        with self.once() as new_id:
            made = editing.create_schedule(self.actor, assistant, body, schedule_id=new_id)
        return self.shown(made)


class OneSchedule(ScheduleResource):
    @operation("read", "write", returns=ScheduleOut)
    def get(self, id: UUID) -> Any:
        """Read a schedule, with its next times and its last firing"""
        return self.shown(self.schedule(id))

    @operation("write", body=ScheduleSettings, returns=ScheduleOut)
    def put(self, id: UUID, body: ScheduleSettings) -> Any:
        """Replace a schedule's settings"""
        changes = body.model_dump(exclude={"suite_run"}) | {"suite_run": body.suite_run.body}
        return self.shown(editing.update_schedule(self.actor, id, changes))

    @operation("write", changes=ScheduleSettings, returns=ScheduleOut)
    def patch(self, id: UUID, changes: object) -> Any:
        """Change a schedule

        `suite_run` is replaced as a whole. The schedule then runs as the member who made the key.
        """
        return self.shown(editing.update_schedule(self.actor, id, changes))

    @operation("write")
    def delete(self, id: UUID) -> None:
        """Delete a schedule, and keep its suite runs"""
        editing.delete_schedule(self.actor, id)


class RunSchedule(ScheduleResource):
    @operation("test", returns=SuiteRunOut, status=202, headers=["Idempotency-Key"])
    def post(self, id: UUID) -> Any:
        """Fire a schedule now

        Its next time stays as it is. The answer is 409 while its last firing still runs.
        """
        self.schedule(id)
        with self.once(ordered_id) as suite_id:
            suite = fire_now(self.actor, id, suite_id=suite_id)
        return shown_suite_run(self, suite)


class Firings(ScheduleResource):
    @operation("read", "test", query=Paging, returns=page_of(FiringOut))
    def get(self, id: UUID, query: Paging) -> Any:
        """List a schedule's firings, newest first"""
        rows = firings_of(self.schedule(id))
        return page(self, rows, query, lambda found: map(self.shown_firing, found))
