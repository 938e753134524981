"""Stores schedules, their firings, and what was found about each case that failed in one."""

from django.db import models

from assistants.models import Assistant
from runs.models import Result, SuiteRun
from workspaces.fields import LOOSE, CleanTextField, JsonTextField
from workspaces.models import Owned, index


class Schedule(Owned):
    assistant = models.ForeignKey(Assistant, **LOOSE)
    cron = models.CharField(max_length=200)
    timezone = models.CharField(max_length=200)
    # This is the body of the suite run that it starts.
    suite_run = JsonTextField()
    enabled = models.BooleanField(default=True)
    # This is the email of the member who saved it last, or `actors.OPERATOR`.
    runs_as = models.TextField()
    # This is null while it is disabled. It moves on in the transaction that creates a firing.
    next_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            index("schedules", "assistant", "id"),
            models.Index(name="schedules_due", fields=["next_at"]),
        ]


class Firing(Owned):
    """Records that a schedule started a suite run. It has that suite run's id."""

    assistant = models.ForeignKey(Assistant, **LOOSE)
    # This stays when the schedule is deleted, since its suite run may be under way.
    schedule_id = models.UUIDField()
    suite_run = models.ForeignKey(SuiteRun, **LOOSE)
    # This is the time of the cron line that it answers. It is null if someone asked for it.
    due_at = models.DateTimeField(null=True)
    # Until every case is queued, this holds the `request`, and the selected cases as `stored` ids
    # and `inline` names.
    plan = JsonTextField(null=True)
    # This counts the selected cases that have been dealt with, the stored ones first.
    queued = models.PositiveIntegerField(default=0)

    class Meta:
        indexes = [index("firings", "schedule_id", "id")]


class Finding(Owned):
    """Records how a case that failed in a firing compares with its earlier record.

    It has the id of the failed result. Its re-runs are the results of the purpose `recheck`.
    """

    assistant = models.ForeignKey(Assistant, **LOOSE)
    suite_run = models.ForeignKey(SuiteRun, **LOOSE)
    result = models.ForeignKey(Result, **LOOSE)
    evidence_key = models.CharField(max_length=64)
    # This is the `drops.Counts` of the earlier runs.
    record = JsonTextField()
    # This counts the case's failed runs since its last pass, before this firing.
    streak = models.PositiveIntegerField(default=0)
    # If an earlier firing confirmed a drop and no pass has followed, this is when it first did.
    dropped_since = models.DateTimeField(null=True)

    outcome = models.CharField(max_length=20, default="")  # It is empty until decided.
    # These are the passes and the runs with a verdict, of all re-runs and of the first round.
    reruns = JsonTextField(default=list)
    first_round = JsonTextField(default=list)
    # This lists the names of the checks that dropped.
    checks = JsonTextField(default=list)
    reason = CleanTextField(default="")

    class Meta:
        indexes = [
            index("findings_of_suite", "suite_run", "outcome", "id"),
            index("findings_by_evidence", "assistant", "evidence_key", "id"),
        ]
