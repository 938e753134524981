"""The routes for the records that assistants saved in production, or on the bench with
real tools.
"""

from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header
from pydantic import Field

from api.paging import Paging, page, page_of
from api.resource import Resource, Shape, operation
from engine.formats import csv_text
from engine.schema.base import Identifier, Strict
from runs.production.stored_records import ExportFormat, delete_record, export_records, records_of


class RecordOut(Shape):
    id: UUID
    collection: str
    fields: dict[str, Any]
    source: Literal["api", "bench"]
    conversation_id: UUID
    run: UUID = Field(validation_alias="run_id")
    created_at: datetime


class RecordQuery(Paging):
    collection: Identifier | None = None


class RecordExportQuery(Strict):
    collection: Identifier | None = None
    form: ExportFormat = Field("csv", alias="as")


class Records(Resource):
    @operation("read", query=RecordQuery, returns=page_of(RecordOut))
    def get(self, slug: str, query: RecordQuery) -> Any:
        """List records, newest first"""
        return page(self, records_of(self.assistant(slug), query.collection), query, RecordOut)


class ExportRecords(Resource):
    @operation("read", query=RecordExportQuery, returns=("text/csv", "application/json"))
    def get(self, slug: str, query: RecordExportQuery) -> StreamingHttpResponse:
        """Download the records, oldest first"""
        assistant = self.assistant(slug)
        name = f"{assistant.slug}-{query.collection or 'records'}.{query.form}"
        return StreamingHttpResponse(
            export_records(assistant, query.collection, query.form),
            content_type=csv_text.MEDIA_TYPE if query.form == "csv" else "application/json",
            headers={"Content-Disposition": content_disposition_header(True, name) or ""},
        )


class OneRecord(Resource):
    @operation("write")
    def delete(self, id: UUID) -> None:
        """Delete a record

        The log of the turn that saved it stays.
        """
        delete_record(self.actor, id)
