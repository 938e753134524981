"""What a workspace keeps: secrets, money and the record of who did what."""

from django.db import models

from workspaces.fields import CleanTextField, JsonTextField
from workspaces.models.base import Owned, index, unique


class Secret(Owned):
    name = models.CharField(max_length=200)
    origin = models.TextField()
    sealed_value = models.TextField()

    class Meta:
        constraints = [unique("secret_name", "name")]


class Wallet(Owned):
    """A spending limit, in nano-dollars. A workspace without one has no limit."""

    balance = models.BigIntegerField(default=0)
    reserved = models.BigIntegerField(default=0)
    # The Unix time until which tests leave free money to a turn that waits for it.
    wanted_until = models.FloatField(default=0)

    class Meta:
        constraints = [
            unique("one_wallet"),
            models.CheckConstraint(name="reserved_is_held", condition=models.Q(reserved__gte=0)),
        ]


class LedgerEntry(Owned):
    """A credit is positive and a run's charge negative. They add up to the balance."""

    amount = models.BigIntegerField()
    run_id = models.UUIDField(null=True)
    author = models.TextField(default="")

    class Meta:
        indexes = [index("ledger", "id")]


class AuditEvent(Owned):
    actor = models.TextField()
    action = models.CharField(max_length=50)
    subject = CleanTextField()
    detail = JsonTextField(default=dict)

    class Meta:
        indexes = [index("audit_log", "id")]


class IdempotencyKey(Owned):
    """Its id is also the id of the work that the request started."""

    key = models.CharField(max_length=64)
    request = models.CharField(max_length=64)

    class Meta:
        constraints = [unique("idempotency_key", "key")]
