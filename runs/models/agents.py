"""Holds what workers share with attached processes and sandboxes, for as long as it goes on."""

from django.db import models

from assistants.models import Assistant
from workspaces.fields import LOOSE, CleanTextField, JsonTextField
from workspaces.models import Owned, index


class Attachment(Owned):
    """Stands for a user's process that holds an assistant's agent, sandbox or checks."""

    assistant = models.ForeignKey(Assistant, **LOOSE)
    revision = models.CharField(max_length=200)
    # It holds these parts, which are listed between commas.
    parts = models.CharField(max_length=20, default="agent")
    # It also plays Specs that name no revision.
    takes_unpinned = models.BooleanField(default=False)
    framework = CleanTextField(default="")
    concurrency = models.PositiveIntegerField(default=1)
    # Only the key that attached it may fetch and answer its turns.
    key_id = models.UUIDField()
    author = CleanTextField(default="")
    counts_at_gate = models.BooleanField(default=False)
    # This names the newest poll. An older one that is still waiting gives up.
    poll_id = models.UUIDField(null=True)
    seen_at = models.DateTimeField()
    busy_at = models.DateTimeField()

    class Meta:
        indexes = [index("attachments", "assistant")]

    @property
    def serves(self) -> list[str]:
        return self.parts.split(",")


class AgentTurn(Owned):
    """Holds a turn or a call that a worker waits for, until the worker has its answer."""

    assistant = models.ForeignKey(Assistant, **LOOSE)
    revision = models.CharField(max_length=200)  # It is empty if the Spec names none.
    # The process that takes it must serve these parts, which are listed between commas.
    needs = models.CharField(max_length=20, default="agent")
    run_id = models.UUIDField()
    number = models.PositiveIntegerField()
    size = models.PositiveIntegerField()
    broker_id = models.UUIDField(db_column="switchboard_id")
    lease_until = models.DateTimeField()
    # This attachment has the run's state, and gets the request for as long as it stays.
    kept_for = models.UUIDField(null=True)
    taken_by = models.UUIDField(null=True)
    answered = models.BooleanField(default=False)
    answer = JsonTextField(null=True)
    request = JsonTextField()

    class Meta:
        indexes = [
            index("agent_turns", "assistant", "taken_by"),
            models.Index(name="agent_turns_of_worker", fields=["broker_id", "answered"]),
        ]


class AbandonedSandbox(Owned):
    """Notes that a sandbox at a URL is still owed `/end`, because the run's process died."""

    assistant = models.ForeignKey(Assistant, **LOOSE)
    spec_hash = models.CharField(max_length=64)
    attempt = models.CharField(max_length=65)
    tries = models.PositiveSmallIntegerField(default=0)
    due_at = models.DateTimeField()

    class Meta:
        indexes = [index("abandoned_sandboxes", "assistant")]
