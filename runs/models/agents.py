"""Where workers and attached agents meet. Both tables hold only what is going on now."""

from django.db import models

from assistants.models import Assistant
from workspaces.fields import LOOSE, CleanTextField, JsonTextField
from workspaces.models import Owned, index


class Attachment(Owned):
    """A user's process that plays an assistant's turns."""

    assistant = models.ForeignKey(Assistant, **LOOSE)
    revision = models.CharField(max_length=200)
    # It also plays Specs that name no revision.
    takes_unpinned = models.BooleanField(default=False)
    framework = CleanTextField(default="")
    concurrency = models.PositiveIntegerField(default=1)
    # Only the key that attached it may fetch and answer its turns.
    key_id = models.UUIDField()
    author = CleanTextField(default="")
    counts_at_gate = models.BooleanField(default=False)
    # The newest request for turns. An older one that is still waiting gives up.
    poll_id = models.UUIDField(null=True)
    seen_at = models.DateTimeField()
    busy_at = models.DateTimeField()

    class Meta:
        indexes = [index("attachments", "assistant")]


class AgentTurn(Owned):
    """A turn that a worker is waiting for. The worker deletes it once it has the answer."""

    assistant = models.ForeignKey(Assistant, **LOOSE)
    revision = models.CharField(max_length=200)  # Empty if the Spec names none.
    run_id = models.UUIDField()
    number = models.PositiveIntegerField()
    size = models.PositiveIntegerField()
    switchboard_id = models.UUIDField()
    lease_until = models.DateTimeField()
    # The attachment that has the conversation's state, for as long as it stays.
    kept_for = models.UUIDField(null=True)
    taken_by = models.UUIDField(null=True)
    answered = models.BooleanField(default=False)
    answer = JsonTextField(null=True)
    request = JsonTextField()

    class Meta:
        indexes = [
            index("agent_turns", "assistant", "taken_by"),
            models.Index(name="agent_turns_of_worker", fields=["switchboard_id", "answered"]),
        ]
