"""The pages that create, duplicate and edit a case."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from assistants.drafts import draft_of, editing
from assistants.models import Assistant
from assistants.uploads import store_upload
from dashboard.access import Visit, page
from dashboard.cases.sheets import Fields, Yaml
from dashboard.paging import id_in
from engine.errors import Invalid
from engine.lint import case_problems
from engine.schema.case import Case
from engine.yaml_text import write_yaml
from runs.starting import start_case
from testcases.editing import create_case, revision, update_case
from testcases.finding import case_data, case_of
from testcases.models import CaseSnapshot, TestCase
from testcases.snapshots import store_snapshots
from workspaces.errors import Outdated

_COPY = " (copy)"


@page(get="write", post="write")
def new_case(request: Visit, assistant: Assistant) -> HttpResponse:
    if request.method == "POST":
        return _submit(request, None)
    if not (original_id := id_in(request, "copy")):
        return _draw(request, None, _opened(request, {}, None))
    original = TestCase.objects.find(assistant.workspace_id, "snapshot", id=original_id)
    data = case_data(original) | {"name": original.name[: 200 - len(_COPY)] + _COPY}
    data.pop("previous_names", None)
    return _draw(request, None, _opened(request, data, original.snapshot_id))


@page(get="read", post="write", of=TestCase)
def edit_case(request: Visit, id: UUID) -> HttpResponse:
    stored = TestCase.objects.find(request.actor.workspace, "assistant", "snapshot", id=id)
    request.assistant = stored.assistant
    if request.method == "POST":
        return _submit(request, stored)
    sheet = _opened(request, case_data(stored), stored.snapshot_id)
    problems = case_problems(draft_of(stored.assistant), case_of(stored))
    return _draw(request, stored, sheet, problems=problems)


@page(post="write")
def upload(request: Visit) -> HttpResponse:
    try:
        if not (files := request.FILES.getlist("file")):
            raise Invalid.at("file", "Choose a file.")
        stored = store_upload(request.actor.workspace.id, files[0])
    except Invalid as error:
        return JsonResponse({"error": error.problems[0].message}, status=400)
    return JsonResponse({"file_uri": stored.file_uri, "mime_type": stored.mime_type})


def _opened(request: Visit, data: dict[str, Any], snapshot_id: UUID | None) -> Fields | Yaml:
    if request.GET.get("view") == "yaml":
        return Yaml.of(data)
    return Fields(request.assistant, data, snapshot_id)


def _posted(request: Visit, stored: TestCase | None) -> Fields | Yaml:
    if "yaml" in request.POST:
        return Yaml(request.POST["yaml"])
    data = {"name": stored.name, "tags": stored.tags} if stored else {}
    if snapshot_id := id_in(request, "snapshot"):
        data |= CaseSnapshot.objects.find(request.actor.workspace, id=snapshot_id).body
    return Fields(request.assistant, data, snapshot_id, request.POST)


def _submit(request: Visit, stored: TestCase | None) -> HttpResponse:
    sheet, then = _posted(request, stored), request.POST.get("then")
    try:
        data = sheet.read()
        if then == "yaml":
            return _draw(request, stored, Yaml.of(_tidy(data)))
        case = Case.parse(data)
        if then == "form":
            with editing(request.assistant):
                snapshot_id = store_snapshots(request.actor.workspace.id, [case])[case.hash]
            return _draw(request, stored, Fields(request.assistant, case.dump(), snapshot_id))
        if stored:
            based_on = request.POST.get("revision", "")
            saved = update_case(stored, case.dump(), replace=True, based_on=based_on)
        else:
            saved = create_case(request.assistant, case)
    except Invalid as error:
        sheet.show(error)
        return _draw(request, stored, sheet, refused=True)
    except Outdated:
        assert stored
        theirs = TestCase.objects.find(stored.workspace_id, "snapshot", id=stored.id)
        clash = {"theirs": write_yaml(case_of(theirs).dump()), "yours": write_yaml(case.dump())}
        return _draw(request, theirs, sheet, clash=clash, revision=revision(theirs))
    return _saved(request, saved, case, run=then == "run")


def _tidy(data: dict[str, Any]) -> dict[str, Any]:
    """In the usual order and without defaults, if it is a whole Case already."""
    try:
        return Case.parse(data).dump()
    except Invalid:
        return data


def _saved(request: Visit, saved: TestCase, case: Case, *, run: bool) -> HttpResponse:
    if problems := case_problems(draft_of(request.assistant), case):
        messages.error(request, f"Saved, but it cannot pass on this draft. {problems[0].message}")
    else:
        messages.success(request, f"Saved “{saved.name}”.")
    tab = reverse("tests", args=[request.assistant.slug])
    return redirect(f"{tab}?run={start_case(saved).id}" if run and not saved.archived else tab)


def _draw(
    request: Visit, stored: TestCase | None, sheet: Fields | Yaml, **context: Any
) -> HttpResponse:
    read_at = request.POST.get("revision") or (revision(stored) if stored else "")
    context = {"case": stored, "sheet": sheet, "revision": read_at, "tab": "Tests"} | context
    return render(request, "cases/form.html", context)
