"""Lists, exports and deletes the records that assistants have saved."""

from typing import Literal
from uuid import UUID

from django.contrib import messages
from django.db.models import Exists, OuterRef
from django.http import HttpResponseBase, StreamingHttpResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header

from assistants.models import Assistant
from dashboard.access import PageRequest, page
from dashboard.paging import paged
from dashboard.responses import back
from engine.formats import csv_text
from runs.models import StoredRecord
from runs.production.stored_records import collections_of, delete_record, export_records, records_of
from workspaces.errors import NotFound

_FORMATS: dict[str, tuple[Literal["csv", "json"], str]] = {
    "csv": ("csv", csv_text.MEDIA_TYPE),
    "json": ("json", "application/json"),
}


@page(get="read")
def records(request: PageRequest) -> HttpResponseBase:
    workspace = request.actor.workspace
    own = StoredRecord.objects.of(workspace).filter(assistant=OuterRef("id"))
    holders = list(Assistant.objects.of(workspace).filter(Exists(own)).order_by("name"))
    if not holders:
        return render(request, "workspace/records.html")
    holder = next((a for a in holders if a.slug == request.GET.get("assistant")), holders[0])
    collections, wanted = collections_of(holder), request.GET.get("collection")
    collection = wanted if wanted in collections else next(iter(collections), None)
    found = paged(request, records_of(holder, collection))
    names = list({name: 0 for record in found.rows for name in record.fields})
    context = {
        "holders": holders,
        "holder": holder,
        "collections": collections,
        "collection": collection,
        "page": found,
        "names": names,
        "rows": [(row, [row.fields.get(name) for name in names]) for row in found.rows],
    }
    return render(request, "workspace/records.html", context)


@page(get="read")
def export(
    request: PageRequest, assistant: Assistant, collection: str, form: str
) -> HttpResponseBase:
    if form not in _FORMATS:
        raise NotFound("Records are exported as CSV or JSON.")
    kind, media_type = _FORMATS[form]
    download = content_disposition_header(True, f"{assistant.slug}-{collection}.{kind}") or ""
    return StreamingHttpResponse(
        export_records(assistant, collection, kind),
        content_type=media_type,
        headers={"Content-Disposition": download},
    )


@page(post="write", of=StoredRecord)
def delete(request: PageRequest, id: UUID) -> HttpResponseBase:
    delete_record(request.actor, id)
    messages.success(request, "Deleted the record.")
    return back(request, "/workspace/records")
