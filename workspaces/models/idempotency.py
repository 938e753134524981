"""Stores the `Idempotency-Key` of each request, so that a repeat starts no new work."""

from django.db import models

from workspaces.models.base import Owned, unique


class IdempotencyKey(Owned):
    """Records a request's key. Its id is also the id of the work that the request started."""

    key = models.CharField(max_length=64)
    request = models.CharField(max_length=64)

    class Meta:
        constraints = [unique("idempotency_key", "key")]
