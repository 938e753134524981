"""Acts on a workspace as a whole: taking its write lock, and removing its rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django.apps import apps
from django.db import transaction

from workspaces.errors import NotFound
from workspaces.lookups import rows
from workspaces.models import Owned, Workspace


class Busy(Exception):
    """Someone else holds the workspace's lock."""


@contextmanager
def locked(workspace_id: UUID, *, wait: bool = True) -> Iterator[Workspace]:
    """One transaction, during which nobody else changes the workspace's drafts, cases or runs.

    A single lock for each tenant makes caps and money exact across processes and rules out
    deadlocks. Workers pass `wait=False`, so that one tenant's long import holds up no other.
    """
    with transaction.atomic():
        lock = "FOR NO KEY UPDATE" if wait else "FOR NO KEY UPDATE SKIP LOCKED"
        found = rows(Workspace, lock=lock, id=workspace_id)
        if not found:
            raise (
                Busy
                if rows(Workspace, id=workspace_id)
                else NotFound("There is no such workspace.")
            )
        yield found[0]


def owned_models() -> list[type[Owned]]:
    return [model for model in apps.get_models() if issubclass(model, Owned)]


def purge(workspace_id: UUID, **owner: Any) -> None:
    """Delete the workspace's rows from every table that has the `owner` columns."""
    for model in owned_models():
        if owner.keys() <= {field.name for field in model._meta.fields}:
            model.objects.of(workspace_id).filter(**owner).delete()
