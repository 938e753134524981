"""Stores a workspace's spending limit, and the ledger that explains its balance."""

from django.db import models

from workspaces.models.base import Owned, index, unique


class Wallet(Owned):
    """Holds a spending limit, in nano-dollars. A workspace without one has no limit."""

    balance = models.BigIntegerField(default=0)
    reserved = models.BigIntegerField(default=0)
    # This is the Unix time until which tests leave free money to a turn that waits for it.
    wanted_until = models.FloatField(default=0)

    class Meta:
        constraints = [
            unique("one_wallet"),
            models.CheckConstraint(name="reserved_is_held", condition=models.Q(reserved__gte=0)),
        ]


class LedgerEntry(Owned):
    """Records a credit as a positive amount or a charge as a negative.

    They add up to the balance.
    """

    amount = models.BigIntegerField()
    run_id = models.UUIDField(null=True)
    author = models.TextField(default="")

    class Meta:
        indexes = [index("ledger", "id")]
