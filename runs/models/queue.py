"""Stores what workers need in order to share the work."""

from django.db import models
from django.utils import timezone

from assistants.models import Assistant
from workspaces.fields import LOOSE, CleanTextField, JsonTextField
from workspaces.models import Owned, unique


class Lane(Owned):
    """Groups runs that were queued together and need the same providers, so they wait together.

    The table holds only unfinished work. A claim reads all of it, and never scans the runs.
    """

    assistant = models.ForeignKey(Assistant, **LOOSE)
    suite_run_id = models.UUIDField(null=True)
    # This holds each provider's URL as it went into the runs' evidence keys.
    providers = JsonTextField(default=dict)
    # A `filling` lane cannot be claimed yet, an `open` one may hold queued runs, and all the runs
    # of a `drained` one are claimed.
    state = models.CharField(max_length=10, default="filling")
    touched_at = models.DateTimeField(default=timezone.now)
    # Once set, the remaining runs end with this reason and make no call.
    stop_reason = CleanTextField(default="")


class RateLimit(Owned):
    """Holds the Unix time of the next free call under a provider's or the workspace's limit."""

    provider = models.CharField(max_length=64)  # It is empty for the workspace's limit.
    next_call_at = models.FloatField(default=0)

    class Meta:
        db_table = "runs_pace"
        constraints = [unique("pace", "provider")]


class LearnedPace(Owned):
    """Holds what the refusals and headers of one model at one provider have shown of its limits."""

    key = models.CharField(max_length=64)
    state = models.TextField(default="{}")  # This is a `Pace` as JSON.
    changed_at = models.FloatField()

    class Meta:
        constraints = [unique("learned_pace", "key")]


class Worker(models.Model):
    """Records when a worker was last alive. It holds nothing of any tenant."""

    id = models.UUIDField(primary_key=True)
    seen_at = models.DateTimeField()


class Counter(models.Model):
    """Holds a running total over all tenants, for the operator's metrics."""

    name = models.CharField(max_length=50)
    label = models.CharField(max_length=50)
    value = models.BigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(name="counter", fields=["name", "label"])]
