"""Takes a workspace's write lock, splits long jobs into steps, and deletes a workspace's rows."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from uuid import UUID

from django.apps import apps
from django.db import connection, transaction

from workspaces.db.bulk import chunks
from workspaces.db.lookups import rows
from workspaces.errors import NotFound
from workspaces.models import Owned, Workspace

T = TypeVar("T")

ROWS_PER_STEP = 500
_TRIES_OUTSIDE_THE_LOCK = 3
_LONGEST_PAUSE_SECONDS = 0.25


class Busy(Exception):
    """Someone else holds the workspace's lock."""


@contextmanager
def locked(workspace_id: UUID, *, wait: bool = True) -> Iterator[Workspace]:
    """Open a transaction in which nobody else changes the workspace's drafts, cases or runs.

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


class Steps:
    """Takes the workspace's lock for one step of a long job at a time.

    Between steps the lock stays free for as long as it was held. Workers never wait for it and
    SQLite's writers only poll, so without the gap neither would ever get a turn.
    """

    def __init__(self, workspace_id: UUID, *, wait: bool = True) -> None:
        self._workspace_id, self._wait = workspace_id, wait
        self._next_at = 0.0

    @contextmanager
    def locked(self) -> Iterator[Workspace]:
        if not connection.in_atomic_block:
            time.sleep(max(0, self._next_at - time.monotonic()))
        with locked(self._workspace_id, wait=self._wait) as workspace:
            start = time.monotonic()
            yield workspace
        end = time.monotonic()
        self._next_at = end + min(end - start, _LONGEST_PAUSE_SECONDS)


def prepare_then_write(
    workspace_id: UUID, state: Callable[[], object], prepare: Callable[[], Callable[[], T]]
) -> T:
    """Does the slow part of a change outside the lock, and its writes in one transaction.

    `prepare` returns the function that writes. `state` cheaply sums up all that `prepare` reads,
    and if that has changed by the time the lock is taken, the work is prepared again. The last
    try holds the lock throughout, so that a stream of edits cannot put the change off for ever.
    """
    for _ in range(_TRIES_OUTSIDE_THE_LOCK):
        before = state()
        try:
            write = prepare()
        except Exception:
            if state() == before:
                raise
            continue  # It may have read half of someone else's change.
        with locked(workspace_id):
            if state() == before:
                return write()
    with locked(workspace_id):
        return prepare()()


def owned_models() -> list[type[Owned]]:
    return [model for model in apps.get_models() if issubclass(model, Owned)]


def purge(workspace_id: UUID, **owner: Any) -> None:
    """Delete the workspace's rows from every table that has the `owner` columns."""
    for model in _models_with(owner):
        model.objects.of(workspace_id).filter(**owner).delete()


def purge_large_tables(workspace_id: UUID, **owner: Any) -> None:
    """Deletes in steps what would make `purge` slow. A row goes before the rows it refers to."""
    steps = Steps(workspace_id)
    for model in sorted(_models_with(owner), key=_depth, reverse=True):
        ids = model.objects.of(workspace_id).filter(**owner).values_list("id", flat=True)
        if len(found := list(ids)) > ROWS_PER_STEP:
            for some in chunks(found, ROWS_PER_STEP):
                with steps.locked():
                    model.objects.by_id(workspace_id, some).delete()


def _models_with(columns: dict[str, Any]) -> list[type[Owned]]:
    return [m for m in owned_models() if columns.keys() <= {f.name for f in m._meta.fields}]


def _depth(model: Any, seen: tuple[Any, ...] = ()) -> int:
    """Return the length of the longest chain of references that starts at the model."""
    seen = (*seen, model)
    related = (field.related_model for field in model._meta.fields if field.is_relation)
    return 1 + max((_depth(other, seen) for other in related if other not in seen), default=0)
