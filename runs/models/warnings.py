"""Stores results' warnings apart. Few results have any, so counting them reads few rows."""

from django.db import models

from assistants.models import Assistant
from workspaces.fields import LOOSE, JsonTextField
from workspaces.models import Owned, index


class ResultWarnings(Owned):
    """Holds the distinct warnings of all an ordinary result's runs, under the result's own id."""

    assistant = models.ForeignKey(Assistant, **LOOSE)
    suite_run = models.ForeignKey("runs.SuiteRun", null=True, **LOOSE)
    spec_hash = models.CharField(max_length=64)
    texts = JsonTextField(default=list)

    class Meta:
        indexes = [
            index("warnings_of_suite", "suite_run"),
            index("warnings_of_spec", "assistant", "spec_hash"),
        ]
