"""Summarises a long history in small rows, so that reading them costs the same at any age."""

from django.db import models

from assistants.models import Assistant
from workspaces.fields import LOOSE, JsonTextField
from workspaces.models import Owned, index, unique


class IdSequence(Owned):
    """Holds the highest id that `runs.results.ordering` gave out, under its workspace's id."""

    last_id = models.UUIDField(null=True)


class CaseHistory(Owned):
    """Sums up the results under one case name. `runs.results.case_history` maintains it."""

    assistant = models.ForeignKey(Assistant, **LOOSE)
    case_name = models.CharField(max_length=200)
    # This is the stored case that ran last under this name. It is null if an inline case did.
    test_case_id = models.UUIDField(null=True)
    # This is the newest ordinary result that was not cancelled.
    last_result_id = models.UUIDField(null=True)
    last_status = models.CharField(max_length=10, default="")
    tokens_per_run = models.FloatField(null=True)
    cost_per_run = models.FloatField(null=True)
    # This holds `{key, run, days}` for the last few evidence keys, oldest first. `run` is the
    # newest that failed, and `days` holds `[passed, failed]` by date.
    pools = JsonTextField(default=list)
    flaky = models.BooleanField(default=False)
    # This maps "CASE_ID CASE_HASH" to a failed result on the stored draft that no pass followed.
    failures = JsonTextField(null=True)

    class Meta:
        constraints = [unique("history_case_name", "assistant", "case_name")]
        indexes = [index("history_of_case", "test_case_id")]
