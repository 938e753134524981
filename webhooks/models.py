"""Stores webhooks, and a delivery for each event that one of them is to be told of."""

from django.db import models

from assistants.models import Assistant
from workspaces.fields import LOOSE, CleanTextField, JsonTextField
from workspaces.models import Owned, index

_PENDING = models.Q(next_attempt_at__isnull=False)


class Webhook(Owned):
    sealed_url = models.TextField()
    # This is the URL without the parts that may be secret, and is all that is ever shown of it.
    url = models.TextField()
    events = JsonTextField()
    format = models.CharField(max_length=10)
    enabled = models.BooleanField(default=True)
    disabled_reason = models.TextField(default="")
    sealed_secret = models.TextField()
    # These are the replaced secrets, as `old_secrets` writes them, and when the last one ends.
    sealed_old_secret = models.TextField(default="")
    old_secret_until = models.DateTimeField(null=True)
    # The receiver asked with Retry-After to get nothing before this time.
    paused_until = models.DateTimeField(null=True)
    # It was told that the wallet ran out at this balance, and there has been no credit since.
    told_balance = models.BigIntegerField(null=True)
    # Links begin with this where the operator has set no public URL. It is where an admin saved it.
    server_url = models.TextField(default="")

    class Meta:
        indexes = [index("webhooks", "id")]


class Delivery(Owned):
    webhook = models.ForeignKey(Webhook, **LOOSE)
    # The event is about this assistant, and is deleted with it.
    assistant = models.ForeignKey(Assistant, null=True, **LOOSE)
    type = models.CharField(max_length=50)
    # This is `{type, timestamp, data}`. A Slack message is written from it for each attempt.
    body = JsonTextField()
    # It is pending, delivered or failed.
    status = models.CharField(max_length=10, default="pending")
    attempts = models.PositiveIntegerField(default=0)
    # This counts the attempts since it was recorded or last sent again, and decides the next pause.
    tries = models.PositiveIntegerField(default=0)
    # This is null unless it is pending. During an attempt, it is the end of the sender's lease.
    next_attempt_at = models.DateTimeField(null=True)
    claim_token = models.UUIDField(null=True)
    # These describe the last attempt that ended.
    attempted_at = models.DateTimeField(null=True)
    response_status = models.PositiveIntegerField(null=True)
    error = CleanTextField(default="")

    class Meta:
        verbose_name_plural = "deliveries"
        indexes = [
            index("deliveries", "webhook", "id"),
            index("deliveries_pending", "webhook", "tries", "id", condition=_PENDING),
            models.Index(
                name="deliveries_due",
                fields=["next_attempt_at", "workspace", "webhook"],
                condition=_PENDING,
            ),
        ]
