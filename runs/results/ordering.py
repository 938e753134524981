"""Makes ids whose order comes from the database, so that no process's clock can reorder results."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from uuid import UUID

from django.db import transaction

from runs.models import IdSequence
from workspaces.ids import new_id


@contextmanager
def ordered_ids(workspace_id: UUID) -> Iterator[Callable[[], UUID]]:
    """Yield a function that makes ids, each above all that the workspace got from it before.

    It locks the sequence until the transaction ends. Take the workspace's lock first, if at all.
    """
    with transaction.atomic(savepoint=False):
        rows = IdSequence.objects.of(workspace_id).select_for_update()
        sequence, _ = rows.get_or_create(id=workspace_id, workspace_id=workspace_id)

        def next_id() -> UUID:
            sequence.last_id = made = new_id(after=sequence.last_id)
            return made

        yield next_id
        sequence.save(update_fields=["last_id"])


def ordered_id(workspace_id: UUID) -> UUID:
    with ordered_ids(workspace_id) as next_id:
        return next_id()
