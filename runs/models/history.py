"""Stores the earlier messages of production and bench conversations, which their turns share."""

from django.db import models

from assistants.models import Assistant
from workspaces.fields import LOOSE, JsonTextField
from workspaces.models import Owned, index


class HistorySegment(Owned):
    """Holds the messages that follow its parent's. It never changes, so its id names a history."""

    assistant = models.ForeignKey(Assistant, **LOOSE)
    parent = models.ForeignKey("self", null=True, **LOOSE)
    # The digest and the count cover all messages up to the segment's end, its ancestors' too.
    digest = models.CharField(max_length=64)
    count = models.PositiveIntegerField()
    messages = JsonTextField()

    class Meta:
        indexes = [
            index("segments_by_digest", "assistant", "digest"),
            index("segments_of_parent", "parent"),
        ]
