"""Exports an assistant's cases as a file."""

from typing import get_args

from django.http import HttpResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header

from assistants.models import Assistant
from dashboard.access import PageRequest, page
from testcases.exporting import ExportFormat, export_cases
from testcases.finding import active_cases

_USES = {
    "yaml": "To read, and to keep in git.",
    "csv": "For a spreadsheet.",
    "json": "For a script.",
}


@page(get="read")
def export(request: PageRequest, assistant: Assistant) -> HttpResponse:
    for form in get_args(ExportFormat):
        if request.GET.get("as") == form:
            text, media_type, filename = export_cases(assistant, form)
            headers = {"Content-Disposition": content_disposition_header(True, filename) or ""}
            return HttpResponse(text, content_type=media_type, headers=headers)
    context = {"count": active_cases(assistant).count(), "uses": _USES}
    return render(request, "transfer/export.html", context)
