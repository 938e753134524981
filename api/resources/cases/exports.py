"""The routes that download cases and results as files."""

from functools import partial
from uuid import UUID

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header
from pydantic import Field

from api.links import public_url
from api.resource import Resource, operation
from engine.formats import csv_text
from engine.schema.base import Strict
from runs.models import SuiteRun
from runs.results.csv_export import results_csv
from testcases.exporting import ExportFormat, export_cases


class ExportQuery(Strict):
    form: ExportFormat = Field("yaml", alias="as")


def _download(filename: str) -> dict[str, str]:
    return {"Content-Disposition": content_disposition_header(True, filename) or ""}


def results_response(request: HttpRequest, suite: SuiteRun) -> StreamingHttpResponse:
    return StreamingHttpResponse(
        results_csv(suite, partial(public_url, request)),
        content_type=csv_text.MEDIA_TYPE,
        headers=_download(f"{suite.assistant.slug}-results-{suite.id}.csv"),
    )


class ExportCases(Resource):
    @operation(
        "read", query=ExportQuery, returns=("application/yaml", "application/json", "text/csv")
    )
    def get(self, slug: str, query: ExportQuery) -> HttpResponse:
        """Export the active cases

        Importing the file gives the same cases.
        """
        text, media_type, filename = export_cases(self.assistant(slug), query.form)
        return HttpResponse(text, content_type=media_type, headers=_download(filename))


class ResultsCsv(Resource):
    @operation("read", "test", returns="text/csv")
    def get(self, id: UUID) -> StreamingHttpResponse:
        """Download a suite run's results as CSV, a row for each case"""
        return results_response(self.request, SuiteRun.objects.find(self.workspace_id, id=id))
