"""Serves Save as test, which previews the text to be stored above a filled-in case form."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from dashboard.access import PageRequest, page
from dashboard.cases.editors import FormEditor
from dashboard.editing.forms import given
from engine.errors import Invalid, Problem
from engine.schema.content import text_of
from runs.models import Run
from runs.reading import log_of
from runs.save_as_test import Preview, Saving, preview, save
from runs.suites.starting import start_case
from workspaces.errors import Conflict

_OPTIONS = ("turn", "with_history", "went_wrong")


@page(get="write", post="write", of=Run)
def save_as_test(request: PageRequest, id: UUID) -> HttpResponse:
    run = Run.objects.find(request.actor.workspace, "assistant", id=id)
    request.assistant = run.assistant
    options: dict[str, Any] = given(request.GET, _OPTIONS)
    if options.get("went_wrong") == "calls":
        options |= {"went_wrong": True, "forbid_calls": True}
    saving = Saving.parse(options)
    context: dict[str, Any] = {"run": run, "turns": _turns(run), "tab": "Tests"}
    try:
        shown = preview(run, saving)
    except Conflict as error:
        if error.code != "turn_failed":
            raise
        saving = saving.model_copy(update={"went_wrong": True})
        shown, context["turn_failed"] = preview(run, saving), True

    typed = {name: request.GET.get(f"made_up.{name}", "") for name in shown.made_up_for}
    context["made_up"] = list(typed.items())
    if values := {name: value for name, value in typed.items() if value.strip()}:
        try:
            filled = saving.model_copy(update={"made_up": values})
            shown, saving = preview(run, filled), filled
        except Invalid as error:
            context["made_up_problems"] = [problem.message for problem in error.problems]

    # Without a name, the case takes one from its message as it was edited.
    proposed = {key: value for key, value in shown.case.items() if key != "name"}
    editor = FormEditor(run.assistant, proposed, None, request.POST or None)
    try:
        edited = saving.model_copy(update={"case": editor.read()})
        if request.POST.get("then") == "preview":
            shown = preview(run, edited)
        elif request.method == "POST":
            return _save(request, run, edited)
    except Invalid as error:
        editor.show(Invalid(map(_in_the_case, error.problems)))
        context["refused"] = True
    context |= {
        "saving": saving,
        "preview": shown,
        "editor": editor,
        "texts": _texts(shown, editor),
    }
    return render(request, "transfer/save.html", context)


def _save(request: PageRequest, run: Run, saving: Saving) -> HttpResponse:
    saved, tab = save(run, saving), reverse("tests", args=[run.assistant.slug])
    messages.success(request, f'Saved "{saved.name}".')
    return redirect(f"{tab}?run={start_case(saved).id}" if request.POST.get("then") else tab)


def _turns(run: Run) -> list[tuple[int, str]]:
    log = log_of(run)
    turns = enumerate(log.turns if log else [], 1)
    return [(number, text_of(t.content)) for number, t in turns if t.content and not t.given]


def _texts(shown: Preview, editor: FormEditor) -> list[dict[str, Any]]:
    return [
        {"stored": stored, "control": editor.control_at(stored.field)}
        for stored in shown.stored_text
    ]


def _in_the_case(problem: Problem) -> Problem:
    if (problem.field, problem.code) == ("expect", "required"):
        return Problem("evaluations", "State what should have happened, here or as an expectation.")
    return Problem(problem.field.removeprefix("case").removeprefix("."), problem.message)
