"""Stores experiments and their rounds."""

from django.db import models

from assistants.models import Assistant
from workspaces.fields import LOOSE, CleanTextField, JsonTextField
from workspaces.models import Owned, index, unique


class Experiment(Owned):
    assistant = models.ForeignKey(Assistant, **LOOSE)
    kind = models.CharField(max_length=10)
    author = models.TextField(default="")
    # This is running, finished, errored or cancelled.
    status = models.CharField(max_length=10, default="running")
    reason = CleanTextField(default="")
    # This is the Spec that the variants are made from.
    spec_hash = models.CharField(max_length=64)
    # This holds all else that its kind fixed at the start, such as the cases.
    setup = JsonTextField(default=dict)
    # This holds what it has found so far.
    result = JsonTextField(default=dict)
    rounds = models.PositiveIntegerField(default=0)
    runs = models.PositiveIntegerField(default=0)
    estimated_runs = models.PositiveIntegerField()
    max_runs = models.PositiveIntegerField()
    input_tokens = models.BigIntegerField(null=True, default=0)
    output_tokens = models.BigIntegerField(null=True, default=0)
    cost = models.BigIntegerField(null=True, default=0)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            index("experiments", "assistant", "id"),
            models.Index(
                name="experiments_open",
                fields=["status"],
                condition=models.Q(finished_at__isnull=True),
            ),
        ]


class Round(Owned):
    """Holds the runs that an experiment asked for at one time."""

    assistant = models.ForeignKey(Assistant, **LOOSE)
    experiment = models.ForeignKey(Experiment, **LOOSE)
    number = models.PositiveIntegerField()
    # This is a hash of the plays, by which a replay notices that the plan has changed.
    plays_hash = models.CharField(max_length=64)
    # This holds a result's id for each play, or null where its variant is not a valid Spec.
    results = JsonTextField()
    # This holds an `Observation` for each play, once all have ended.
    observations = JsonTextField(null=True)

    class Meta:
        constraints = [unique("round_once", "experiment", "number")]
