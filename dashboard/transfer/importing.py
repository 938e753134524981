"""Imports a file. The browser keeps it, and sends it for each preview and for the import."""

import hashlib
from collections.abc import Sequence
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from assistants.drafts import draft_of
from assistants.models import Assistant
from dashboard.access import PageRequest, page
from dashboard.assistants.creating import free_slug
from dashboard.editing.encodings import ENCODINGS
from dashboard.editing.forms import given
from engine.errors import Invalid
from engine.schema.case import Case
from engine.schema.content import text_of
from engine.templates import placeholders
from engine.wording import counted
from testcases.imports.formats.columns import CHOICES, IGNORE
from testcases.imports.formats.parsed_file import RECORDED_FORMATS, ColumnReading
from testcases.imports.formats.source import ImportOptions, TableRefused
from testcases.imports.importing import ImportReport, PreviewedCase, import_file
from workspaces.errors import NotFound

_NO_ASSISTANT = (
    "The file describes no assistant: it has no spec, system message or tools. Create the "
    "assistant first, and import the file on its Tests tab."
)
_EXPECTED_AS = {
    "": "Automatic",
    "judge": "A judge compares the reply with it",
    "contains": "The reply must contain it",
    "equals": "The reply must equal it",
    "similar": "The reply must be similar to it",
}
_NOT_AS = {
    "": "Is not checked",
    "judge": "A judge must find the new one different",
    "contains": "The reply must not contain it",
    "equals": "The reply must not equal it",
    "similar": "The reply must not be similar to it",
}


@page(get="write", post="write")
def import_cases(request: PageRequest, assistant: Assistant) -> HttpResponse:
    return _import_page(request, "transfer/import.html", assistant)


@page(get="write", post="write")
def import_assistant(request: PageRequest) -> HttpResponse:
    return _import_page(request, "transfer/import_assistant.html", None)


def _import_page(request: PageRequest, template: str, assistant: Assistant | None) -> HttpResponse:
    """Preview or import the file. With no assistant, it creates the one that it describes."""
    if not (files := request.FILES.getlist("file")):
        return render(request, template)
    filename, data, posted = files[0].name or "", files[0].read(), request.POST
    name = posted.get("name", "").strip() or filename.partition(".")[0]
    slug = assistant.slug if assistant else free_slug(request, name)
    # Choices made for one file say nothing of the next, and only what was previewed is imported.
    digest = hashlib.sha256(data).hexdigest()
    chosen = _chosen(request) if posted.get("previewed") == digest else {}
    confirmed = "confirm" in posted and posted.get("previewed") == digest
    context: dict[str, Any] = {"digest": digest, "chosen": chosen, "slug": slug}
    is_recorded = chosen.get("went_wrong", False)
    context |= {"expected_as": _NOT_AS if is_recorded else _EXPECTED_AS, "encodings": ENCODINGS}
    table: ImportReport | TableRefused | None
    try:
        options = ImportOptions.of_form(
            chosen | {"dry_run": not confirmed, "create": not assistant}
        )
        table = report = import_file(
            request.actor, slug, filename=filename, data=data, options=options
        )
    except NotFound:
        if assistant:
            raise
        table, context["faults"] = None, [_NO_ASSISTANT]
    except Invalid as error:
        table = error if isinstance(error, TableRefused) else None
        context["faults"] = [problem.message for problem in error.problems]
    else:
        if confirmed:
            created = counted(report.created, "new case")
            messages.success(request, f"Imported {created}, and updated {report.updated:,}.")
            if report.assistant_created and report.next_steps:
                messages.warning(request, " ".join(report.next_steps))
            return redirect("tests", slug)
        is_recorded = is_recorded or report.format in RECORDED_FORMATS
        context |= {
            "report": report,
            "changes": report.created + report.updated,
            "total": report.created + report.updated + report.unchanged,
            "cases": list(map(_row, report.cases)),
        }
    # A refused file with no columns may hold traces of turns that broke off, which went wrong.
    context["is_recorded"] = is_recorded or any(
        "went_wrong" in f for f in context.get("faults", ())
    )
    if table and assistant:
        context |= _mapping(assistant, table.columns, chosen) | {"sheets": table.sheets}
    return render(request, template, context)


def _chosen(request: PageRequest) -> dict[str, Any]:
    posted = request.POST
    chosen: dict[str, Any] = {
        name: value for name in ("sheet", "expected_as", "encoding") if (value := posted.get(name))
    }
    if posted.get("went_wrong"):
        chosen["went_wrong"] = True
        chosen |= given(posted, ["expect"])
    if posted.get("sheet") == posted.get("mapped_sheet"):
        pairs = zip(posted.getlist("column"), posted.getlist("field"), strict=False)
        chosen["map"] = {column: field for column, field in pairs if field}
    return chosen


def _mapping(
    assistant: Assistant, columns: Sequence[ColumnReading], chosen: dict[str, Any]
) -> dict[str, Any]:
    draft = draft_of(assistant)
    variables = [*placeholders(draft.prompt or ""), *draft.variables]
    own = {f"variables.{name}": f"the variable {name}" for name in variables}
    mapped = chosen.get("map", {})
    return {
        "columns": [(each, mapped.get(each.column, "")) for each in columns if each.column],
        "fields": {IGNORE: CHOICES[IGNORE], **CHOICES, **own},
    }


def _row(previewed: PreviewedCase) -> dict[str, Any]:
    case = Case.parse(previewed.case)
    said = next((text_of(message.said) for _, message in case.asked), case.simulated_scenario)
    return {"previewed": previewed, "said": said, "variables": case.variables}
