"""Stores production and bench conversations, and the records that their turns saved."""

from django.db import models
from django.utils import timezone

from assistants.models import Assistant
from runs.models.history import HistorySegment
from workspaces.fields import LOOSE, CleanTextField, JsonTextField
from workspaces.models import Owned, index

_PAUSED = models.Q(open_until__isnull=False)
_MAY_BE_RETRIED = models.Q(fingerprint__isnull=False)


class Conversation(Owned):
    assistant = models.ForeignKey(Assistant, **LOOSE)
    source = models.CharField(max_length=10)  # It is api or bench.
    # It is "published", "draft" or a number. Each turn looks up what it stands for.
    version = models.CharField(max_length=10)
    author = models.TextField(default="")
    opening = CleanTextField(default="")
    # It is idle, running or waiting.
    status = models.CharField(max_length=10, default="idle")
    updated_at = models.DateTimeField(default=timezone.now)
    variables = JsonTextField(default=dict)
    # A caller of chat/completions sent these messages as the earlier history.
    given = JsonTextField(default=list)
    # This is the engine's `State`. It is null until a turn has replied or paused.
    state = JsonTextField(null=True)
    # If set, these hold the messages that `given` and the state's history begin with.
    given_history = models.ForeignKey(HistorySegment, null=True, **LOOSE)
    state_history = models.ForeignKey(HistorySegment, null=True, **LOOSE)

    class Meta:
        indexes = [
            index("conversations", "assistant", "source", "id"),
            *(
                index(f"conversations_{name}", name, condition=models.Q((f"{name}__isnull", False)))
                for name in ("given_history", "state_history")
            ),
        ]


class Exchange(Owned):
    """Stores one request and its outcome.

    A turn has one for its message, and one for each pause.
    """

    assistant = models.ForeignKey(Assistant, **LOOSE)
    conversation = models.ForeignKey(Conversation, **LOOSE)
    # A turn's run has the id of its first exchange.
    run_id = models.UUIDField()
    real_tools = models.BooleanField()
    # A turn's first exchange holds the message, and on the bench the state to rewind to.
    content = JsonTextField(null=True)
    bookmark = JsonTextField(null=True)
    # This is null while the turn is being played. It never changes afterwards.
    outcome = JsonTextField(null=True)
    # This is set while the outcome's pending item can be answered.
    open_until = models.DateTimeField(null=True)
    for_operator = models.BooleanField(default=False)
    # This is set if the client retries by itself; see `runs.production.retries`.
    fingerprint = models.CharField(max_length=64, null=True)
    is_retry = models.BooleanField(default=False)

    class Meta:
        indexes = [
            index("exchanges", "conversation", "id"),
            index("exchanges_for_operator", "id", condition=_PAUSED & models.Q(for_operator=True)),
            index(
                "exchanges_by_fingerprint", "fingerprint", "created_at", condition=_MAY_BE_RETRIED
            ),
            models.Index(name="exchanges_paused", fields=["open_until"], condition=_PAUSED),
            models.Index(
                name="exchanges_playing",
                fields=["run_id"],
                condition=models.Q(outcome__isnull=True),
            ),
        ]


class StoredRecord(Owned):
    assistant = models.ForeignKey(Assistant, **LOOSE)
    collection = models.CharField(max_length=64)
    fields = JsonTextField()
    source = models.CharField(max_length=10)
    conversation_id = models.UUIDField()
    run_id = models.UUIDField()

    class Meta:
        verbose_name = "record"
        indexes = [
            index("records", "assistant", "id"),
            index("records_of_collection", "assistant", "collection", "id"),
        ]
