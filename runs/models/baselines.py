"""Stores each case's baseline."""

from django.db import models

from assistants.models import Assistant
from workspaces.fields import LOOSE, JsonTextField
from workspaces.models import Owned, unique


class Baseline(Owned):
    """Stores the paths that one case is known to take."""

    assistant = models.ForeignKey(Assistant, **LOOSE)
    case_name = models.CharField(max_length=200)
    # This is the stored case of that name, if there was one, so that the baseline follows a rename.
    test_case_id = models.UUIDField(null=True)
    entry = JsonTextField()  # It holds a `CaseBaseline`.

    class Meta:
        constraints = [unique("baseline_case", "assistant", "case_name")]
