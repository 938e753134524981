"""Stores people's verdicts on judged checks, and the trials of other judges against them."""

from django.db import models

from assistants.models import Assistant
from workspaces.fields import LOOSE, CleanTextField, JsonTextField
from workspaces.models import Owned, index, unique


class CheckLabel(Owned):
    """Holds a person's verdict on one judged check, beside a copy of the judge's."""

    assistant = models.ForeignKey(Assistant, **LOOSE)
    run_id = models.UUIDField()
    # This run played the conversation. It differs from `run_id` if that only graded it again.
    played_id = models.UUIDField()
    name = models.CharField(max_length=220)
    # This hashes the rubric, the threshold and the judge model; see `runs.labels.judged`.
    judge_key = models.CharField(max_length=64)
    definition = JsonTextField()
    judge = JsonTextField()
    judge_outcome = models.CharField(max_length=10)
    score = models.FloatField()
    outcome = models.CharField(max_length=10)
    note = CleanTextField(default="")
    author = CleanTextField(default="")
    labelled_at = models.DateTimeField()

    class Meta:
        verbose_name = "label"
        constraints = [unique("label_of_check", "run_id", "name")]
        indexes = [index("labels_of_assistant", "assistant", "judge_key")]


class JudgeTrial(Owned):
    """Holds a change to a judge, and the runs that try it on labelled conversations."""

    assistant = models.ForeignKey(Assistant, **LOOSE)
    judge_key = models.CharField(max_length=64)
    changes = JsonTextField()
    # This maps each label's id to the run that grades it, or to null if its score is enough.
    runs = JsonTextField()
    skipped = models.PositiveIntegerField(default=0)

    class Meta:
        verbose_name = "judge trial"
        indexes = [index("judge_trials", "assistant", "id")]
