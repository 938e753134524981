"""Serves the pages that create, duplicate and edit a case."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse, JsonResponse
from django.shortcuts import redirect, render

from assistants.drafts import draft_of, editing
from assistants.models import Assistant
from assistants.uploads import store_upload
from dashboard.access import PageRequest, page
from dashboard.cases.editors import FormEditor, YamlEditor
from dashboard.cases.list_filters import list_address, list_filters
from dashboard.cases.regrading import draw_tried
from dashboard.editing.merging import Clash, drawn_from, editors_since, merged
from dashboard.paging import id_in
from engine.errors import Invalid
from engine.linting.problems import case_problems
from engine.schema.case import LABELS, Case
from runs.regrading.previews import start_preview
from runs.suites.starting import start_case
from testcases.editing import create_case, update_case
from testcases.finding import case_data, case_of
from testcases.models import CaseSnapshot, TestCase
from testcases.snapshots import store_snapshots

_COPY = " (copy)"


@page(get="write", post="write")
def new_case(request: PageRequest, assistant: Assistant) -> HttpResponse:
    if request.method == "POST":
        return _submit(request, None)
    if not (original_id := id_in(request, "copy")):
        return _draw(request, None, _opened(request, {}, None))
    original = TestCase.objects.find(assistant.workspace_id, "snapshot", id=original_id)
    data = case_data(original) | {"name": original.name[: 200 - len(_COPY)] + _COPY}
    data.pop("previous_names", None)
    return _draw(request, None, _opened(request, data, original.snapshot_id))


@page(get="read", post="write", of=TestCase)
def edit_case(request: PageRequest, id: UUID) -> HttpResponse:
    stored = TestCase.objects.find(request.actor.workspace, "assistant", "snapshot", id=id)
    request.assistant = stored.assistant
    if request.method == "POST":
        return _submit(request, stored)
    editor = _opened(request, case_data(stored), stored.snapshot_id)
    problems = case_problems(draft_of(stored.assistant), case_of(stored))
    return _draw(request, stored, editor, problems=problems)


@page(post="write")
def upload(request: PageRequest) -> HttpResponse:
    try:
        if not (files := request.FILES.getlist("file")):
            raise Invalid.at("file", "Choose a file.")
        stored = store_upload(request.actor.workspace.id, files[0])
    except Invalid as error:
        return JsonResponse({"error": error.problems[0].message}, status=400)
    return JsonResponse({"file_uri": stored.file_uri, "mime_type": stored.mime_type})


def _opened(
    request: PageRequest, data: dict[str, Any], snapshot_id: UUID | None
) -> FormEditor | YamlEditor:
    if request.GET.get("view") == "yaml":
        return YamlEditor.of(data)
    return FormEditor(request.assistant, data, snapshot_id)


def _posted(request: PageRequest, stored: TestCase | None) -> FormEditor | YamlEditor:
    if "yaml" in request.POST:
        return YamlEditor(request.POST["yaml"])
    data = {"name": stored.name, "tags": stored.tags} if stored else {}
    if snapshot_id := id_in(request, "snapshot"):
        data |= CaseSnapshot.objects.find(request.actor.workspace, id=snapshot_id).body
    return FormEditor(request.assistant, data, snapshot_id, request.POST)


def _submit(request: PageRequest, stored: TestCase | None) -> HttpResponse:
    editor, then = _posted(request, stored), request.POST.get("then")
    if then == "preview":
        return _draw(request, stored, editor)
    if then == "try" and stored:
        return _try_checks(request, stored, editor)
    try:
        data = editor.read()
        if then == "yaml":
            return _draw(request, stored, YamlEditor.of(_tidy(data)))
        case = Case.parse(data)
        if then == "form":
            with editing(request.assistant):
                snapshot_id = store_snapshots(request.actor.workspace.id, [case])[case.hash]
            return _draw(request, stored, FormEditor(request.assistant, case.dump(), snapshot_id))
        saved = _update(request, stored, case) if stored else create_case(request.assistant, case)
    except Invalid as error:
        editor.show(error)
        return _draw(request, stored, editor, refused=True)
    except Clash as clash:
        return _draw(request, stored, editor, clash=clash, other_author=_editors(request, stored))
    return _saved(request, saved, run=then == "run")


def _editors(request: PageRequest, stored: TestCase | None) -> str:
    """Name who has changed the case since its form was opened, under either of its names."""
    assert stored
    names = [drawn_from(request, {})[0]["labels"]["name"], stored.name]
    detail = {"assistant": request.assistant.slug}
    return editors_since(request, "case.changed", subject__in=names, detail=detail)


def _try_checks(
    request: PageRequest, stored: TestCase, editor: FormEditor | YamlEditor
) -> HttpResponse:
    try:
        case = Case.parse(editor.read())
        if problems := case_problems(draft_of(stored.assistant), case):
            raise Invalid(problems)
        return draw_tried(request, start_preview(stored, case))
    except Invalid as error:
        return render(request, "cases/tried_checks.html", {"problems": error.problems[:20]})


def _state(stored: TestCase) -> dict[str, Any]:
    """Return the snapshot's id and the labels, from which the present case can be rebuilt."""
    labels = {key: value for key, value in case_data(stored).items() if key in LABELS}
    return {"snapshot": str(stored.snapshot_id), "labels": labels}


def _update(request: PageRequest, stored: TestCase, mine: Case) -> TestCase:
    with editing(request.assistant):
        stored = TestCase.objects.find(stored.workspace_id, "snapshot", id=stored.id)
        drawn, _ = drawn_from(request, _state(stored))
        body = CaseSnapshot.objects.find(stored.workspace_id, id=drawn["snapshot"]).body
        base = Case.parse(body | drawn["labels"])
        wanted = merged(request, base.dump(), mine.dump(), case_of(stored).dump())
        return update_case(request.actor, stored, wanted, replace=True)


def _tidy(data: dict[str, Any]) -> dict[str, Any]:
    """Put a valid case's keys in the usual order and drop its defaults."""
    try:
        return Case.parse(data).dump()
    except Invalid:
        return data


def _saved(request: PageRequest, saved: TestCase, *, run: bool) -> HttpResponse:
    if problems := case_problems(draft_of(request.assistant), case_of(saved)):
        messages.error(request, f"Saved, but it cannot pass on this draft. {problems[0].message}")
    else:
        messages.success(request, f"Saved “{saved.name}”.")
    started = {"run": str(start_case(saved).id)} if run and not saved.archived else {}
    return redirect(list_address(request, **started))


def _draw(
    request: PageRequest, stored: TestCase | None, editor: FormEditor | YamlEditor, **context: Any
) -> HttpResponse:
    context |= {
        "case": stored,
        "editor": editor,
        "based_on": drawn_from(request, _state(stored))[1] if stored else "",
        "list_filters": list_filters(request),
        "list_address": list_address(request),
        "tab": "Tests",
    }
    return render(request, "cases/form.html", context)
