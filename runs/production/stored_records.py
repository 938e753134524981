"""Lists, exports and deletes the records that assistants saved in turns with real tools."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, Literal
from uuid import UUID

import orjson
from django.db.models import F, QuerySet
from django.utils import timezone

from assistants.models import Assistant
from engine.formats.csv_text import csv_lines
from runs.models import StoredRecord
from workspaces import audit
from workspaces.actors import Actor
from workspaces.db.locks import locked

ExportFormat = Literal["csv", "json"]

_BATCH = 1000
_COLUMNS = ("id", "collection", "source", "conversation_id", "run", "created_at")


def records_of(assistant: Assistant, collection: str | None = None) -> QuerySet[StoredRecord]:
    """Select the rows that match, newest first."""
    records = StoredRecord.objects.of(assistant.workspace_id).filter(assistant=assistant)
    return (records.filter(collection=collection) if collection else records).order_by("-id")


def collections_of(assistant: Assistant) -> list[str]:
    """List the collections that hold a record, whether or not the Spec still has them."""
    names = records_of(assistant).order_by("collection").values_list("collection", flat=True)
    return list(names.distinct())


def delete_record(actor: Actor, record_id: UUID) -> None:
    with locked(actor.workspace.id):
        record = StoredRecord.objects.find(actor.workspace, id=record_id)
        audit.record(actor, "record.deleted", str(record.id), collection=record.collection)
        record.delete()


def export_records(
    assistant: Assistant, collection: str | None, form: ExportFormat
) -> Iterator[str]:
    """Yield the export in pieces, oldest first. In CSV each field has a column, never a formula."""
    records = records_of(assistant, collection).filter(created_at__lte=timezone.now())
    if form == "json":
        yield "["
        for place, rows in enumerate(_batches(records)):
            yield "," * bool(place) + orjson.dumps(rows, option=orjson.OPT_UTC_Z).decode()[1:-1]
        yield "]\n"
        return
    names = list({name: 0 for rows in _batches(records) for row in rows for name in row["fields"]})
    # A field may be named like one of our columns. A dot is in no field's name.
    header = [*names, *(f"record.{column}" for column in _COLUMNS)]
    cells = (
        [*map(row["fields"].get, names), *(str(row[column]) for column in _COLUMNS)]
        for rows in _batches(records)
        for row in rows
    )
    lines = csv_lines(chain([header], cells))
    while piece := "".join(islice(lines, _BATCH)):
        yield piece


def _batches(records: QuerySet[StoredRecord]) -> Iterator[list[dict[str, Any]]]:
    """Read each batch with its own query, so that no cursor stays open while a download waits."""
    rows = records.order_by("id").annotate(run=F("run_id")).values(*_COLUMNS, "fields")
    batch = list(rows[:_BATCH])
    while batch:
        yield batch
        batch = list(rows.filter(id__gt=batch[-1]["id"])[:_BATCH])
