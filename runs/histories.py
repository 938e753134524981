"""Stores a conversation's earlier messages once, however many turns repeat them.

A history is found by its content, so callers that send all of it with each request share it too.
Segments are shared only within one assistant, and stay for as long as anything refers to them.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from uuid import UUID

import orjson
from django.db import connection, transaction
from django.db.models import Exists, OuterRef, QuerySet

from engine.messages import StoredMessage
from runs.models import Conversation, HistorySegment, Transcript
from workspaces.db.bulk import chunks, insert_rows
from workspaces.ids import new_id

# A history with fewer messages stays where it is used, which saves two queries.
SHORTEST_SHARED = 4
_BEGINNINGS_TRIED = 50
_DELETED_AT_ONCE = 200
_TABLE = HistorySegment._meta.db_table


def store_history(
    workspace_id: UUID, assistant_id: UUID, messages: Sequence[StoredMessage]
) -> UUID:
    """Store the messages, and return their last segment's id. Use it in the same transaction."""
    digests = _digests(messages)
    known = _longest_stored(workspace_id, assistant_id, digests[-_BEGINNINGS_TRIED:])
    if known and known.count == len(messages):
        return known.id
    segment_id = new_id()
    row = {
        "id": segment_id,
        "parent_id": known.id if known else None,
        "digest": digests[-1],
        "count": len(messages),
        "messages": messages[known.count if known else 0 :],
    }
    insert_rows(HistorySegment, workspace_id, [row], assistant_id=assistant_id)
    return segment_id


def histories(workspace_id: UUID, ids: Iterable[UUID | None]) -> dict[UUID, list[StoredMessage]]:
    """Map each segment to the whole history that it ends. One that has just expired is left out."""
    wanted = list({each for each in ids if each})
    segments = {each.id: each for some in chunks(wanted) for each in _chains(workspace_id, some)}
    found = {}
    for last in segments.keys() & wanted:
        chain = [segments[last]]
        while parent_id := chain[-1].parent_id:
            chain.append(segments[parent_id])
        found[last] = [message for segment in reversed(chain) for message in segment.messages]
    return found


def delete_unused(workspace_id: UUID, assistant_id: UUID) -> Iterator[None]:
    """Delete segments from each history's end backwards, yielding after each short transaction."""
    ends = _unused(HistorySegment.objects.of(workspace_id).filter(assistant=assistant_id))
    for batch in chunks(list(ends.values_list("id", flat=True)), _DELETED_AT_ONCE):
        while batch:
            with transaction.atomic():
                # A turn locks the segment that it is about to use, so the lock comes first here.
                rows = HistorySegment.objects.by_id(workspace_id, batch)
                held = list(rows.select_for_update(skip_locked=True).values_list("id", flat=True))
                unused = _unused(HistorySegment.objects.by_id(workspace_id, held))
                parents = dict(unused.values_list("id", "parent_id"))
                HistorySegment.objects.by_id(workspace_id, parents).delete()
            batch = list({parent for parent in parents.values() if parent})
            yield


def _unused(segments: QuerySet[HistorySegment]) -> QuerySet[HistorySegment]:
    for model, column in (
        (HistorySegment, "parent"),
        (Transcript, "history"),
        (Transcript, "judged_history"),
        (Conversation, "given_history"),
        (Conversation, "state_history"),
    ):
        refers = {"workspace": OuterRef("workspace"), column: OuterRef("id")}
        segments = segments.exclude(Exists(model.everywhere.filter(**refers)))
    return segments


def _digests(messages: Sequence[StoredMessage]) -> list[str]:
    """Hash each prefix of the messages at which a stored history may end. The last covers all."""
    running, digests = hashlib.sha256(), []
    for message in messages:
        if message["role"] == "user":
            digests.append(running.hexdigest())
        running.update(orjson.dumps(message))
    return [*digests, running.hexdigest()]


def _longest_stored(
    workspace_id: UUID, assistant_id: UUID, digests: list[str]
) -> HistorySegment | None:
    # This lock keeps retention away, and any number of turns can hold it at once.
    lock = "FOR KEY SHARE" if connection.vendor == "postgresql" else ""
    statement = (
        f'SELECT id, "count" FROM {_TABLE} WHERE workspace_id = %s AND assistant_id = %s '
        f'AND digest IN ({_marks(digests)}) ORDER BY "count" DESC LIMIT 1 {lock}'
    )
    found = HistorySegment.everywhere.raw(statement, [workspace_id.hex, assistant_id.hex, *digests])
    return next(iter(found), None)


def _chains(workspace_id: UUID, ids: Sequence[UUID]) -> Iterable[HistorySegment]:
    """Read these segments and all their ancestors in one statement, so that no chain has a gap."""
    statement = (
        f"WITH RECURSIVE chain (id) AS (SELECT id FROM {_TABLE} WHERE id IN ({_marks(ids)}) "
        f"UNION SELECT parent_id FROM {_TABLE} JOIN chain USING (id)) "
        f"SELECT id, parent_id, messages FROM chain JOIN {_TABLE} USING (id) "
        "WHERE NULLIF(workspace_id, %s) IS NULL"  # As in `Scoped.by_id`.
    )
    return HistorySegment.everywhere.raw(statement, [each.hex for each in (*ids, workspace_id)])


def _marks(values: Sequence[object]) -> str:
    return ", ".join(["%s"] * len(values))
