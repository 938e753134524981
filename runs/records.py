"""The records that assistants saved in turns whose tools were real."""

from uuid import UUID

from django.db.models import QuerySet

from assistants.models import Assistant
from runs.models import StoredRecord
from workspaces import audit
from workspaces.actors import Actor
from workspaces.scoping import locked


def records_of(assistant: Assistant, collection: str | None = None) -> QuerySet[StoredRecord]:
    """Newest first."""
    records = StoredRecord.objects.of(assistant.workspace_id).filter(assistant=assistant)
    return (records.filter(collection=collection) if collection else records).order_by("-id")


def collections_of(assistant: Assistant) -> list[str]:
    """Those that hold a record, whether or not the Spec still has them."""
    names = records_of(assistant).order_by("collection").values_list("collection", flat=True)
    return list(names.distinct())


def delete_record(actor: Actor, record_id: UUID) -> None:
    with locked(actor.workspace.id):
        record = StoredRecord.objects.find(actor.workspace, id=record_id)
        audit.record(actor, "record.deleted", str(record.id), collection=record.collection)
        record.delete()
