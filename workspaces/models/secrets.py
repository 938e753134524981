"""Stores a workspace's named secrets, encrypted."""

from django.db import models

from workspaces.models.base import Owned, unique


class Secret(Owned):
    name = models.CharField(max_length=200)
    origin = models.TextField()
    sealed_value = models.TextField()

    class Meta:
        constraints = [unique("secret_name", "name")]
