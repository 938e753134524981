from collections.abc import Iterable
from uuid import UUID

from django.db import models
from django.utils import timezone

from assistants.models import Assistant
from workspaces.fields import LOOSE, CleanTextField, JsonTextField
from workspaces.models import Owned, index, unique


def word_list(words: Iterable[str]) -> str:
    """Join words with a line break around each, so that a column can be searched for a
    whole word.
    """
    return "".join(f"\n{word}\n" for word in sorted(set(words)))


class CaseSnapshot(Owned):
    """Stores the content of a Case without its name and tags. A snapshot never changes."""

    hash = models.CharField(max_length=64)
    body = JsonTextField()

    class Meta:
        constraints = [unique("case_hash", "hash")]


class TestCase(Owned):
    __test__ = False  # This keeps pytest from collecting the class as a test.

    assistant = models.ForeignKey(Assistant, **LOOSE)
    name = models.CharField(max_length=200)
    previous_names = JsonTextField(default=list)
    tags = JsonTextField(default=list)
    snapshot = models.ForeignKey(CaseSnapshot, **LOOSE)
    managed_by = models.CharField(max_length=10, default="service")
    archived = models.BooleanField(default=False)
    edited_at = models.DateTimeField(default=timezone.now)

    # These columns are copied from the Case, for lists and filters.
    hash = models.CharField(max_length=64)
    test_type = models.CharField(max_length=20)
    repeats = models.PositiveIntegerField(default=1)
    opening = CleanTextField(default="")
    tag_list = models.TextField(default="")
    tools_named = CleanTextField(default="")

    # This follows the case's newest result on the stored draft. `runs.results.last_status` updates
    # it.
    last_run_status = models.CharField(max_length=10, default="idle")
    last_result_id = models.UUIDField(null=True)
    last_run_id = models.UUIDField(null=True)
    last_spec_hash = models.CharField(max_length=64, default="")
    # This is true if the last verdict was not a pass. An edit keeps it, so that `only_failed` still
    # finds the case.
    last_failed = models.BooleanField(default=False)
    # This is true if the newest run passed without enough evidence. The columns above then follow
    # an earlier run.
    unproved = models.BooleanField(default=False)
    # This is the newest result at the last edit or reset. Only results with a later id count.
    cleared_at_id = models.UUIDField(default=UUID(int=0))
    # This holds the last few results as `{run, status, tools}`, oldest first. One that a suite
    # file's case of this name had also has `inline`.
    recent = JsonTextField(default=list)
    tools_called = CleanTextField(default="")

    class Meta:
        verbose_name = "case"
        constraints = [unique("case_name", "assistant", "name", condition=models.Q(archived=False))]
        indexes = [index("cases", "assistant", "id")]

    @property
    def ran_recently(self) -> bool:
        """Say whether one of the recent results is this case's own, and not a suite file's."""
        return any(not each.get("inline") for each in self.recent)

    def is_stale(self, draft_hash: str) -> bool:
        return self.last_run_status != "idle" and self.last_spec_hash != draft_hash


class SyncMemory(Owned):
    """Stores what suite files last pushed to an assistant or pulled from it.

    See `syncing.memory`.
    """

    assistant = models.ForeignKey(Assistant, **LOOSE)
    marks = JsonTextField(default=dict)

    class Meta:
        constraints = [unique("sync_memory", "assistant")]
