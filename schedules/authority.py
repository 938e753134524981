"""Decides with whose rights a schedule runs. Like a key, it works only while its member may."""

from collections import Counter
from uuid import UUID

from schedules.models import Schedule
from workspaces.actors import OPERATOR, Actor
from workspaces.errors import Denied
from workspaces.models import Member


def actor_of(schedule: Schedule) -> Actor:
    """Return whoever saved the schedule last, or raise `Denied` if they could not save it today."""
    if schedule.runs_as in (OPERATOR, ""):  # The oldest keys name no maker.
        return Actor.operator(schedule.workspace)
    members = Member.objects.of(schedule.workspace_id).select_related("user", "workspace")
    member = members.filter(user__email=schedule.runs_as).first()
    if member is None or "write" not in (actor := Actor.member(member)).scopes:
        raise Denied(
            f"It runs as {schedule.runs_as}, who is no longer an editor or owner here. "
            "Save the schedule to take it over."
        )
    return actor


def schedules_by_member(workspace_id: UUID) -> Counter[str]:
    """Count, by a member's address, the schedules that would stop if that member left."""
    enabled = Schedule.objects.of(workspace_id).filter(enabled=True)
    return Counter(enabled.values_list("runs_as", flat=True))
