"""Edits the draft, through one section's form or as the whole Spec in YAML."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.http import HttpResponseBase
from django.shortcuts import redirect, render

from assistants.draft_history import authors_since
from assistants.drafts import draft_of, editing, save_draft
from assistants.models import Assistant
from assistants.readiness import draft_problems
from assistants.snapshots import document_warnings, load_spec, with_documents_read
from dashboard.access import PageRequest, page
from dashboard.assistants.sections import SECTIONS
from dashboard.assistants.sections.actions import DOCUMENTS, document_of
from dashboard.assistants.sections.offers import Offers
from dashboard.assistants.sections.tools import with_pasted_tools
from dashboard.editing.encodings import ENCODINGS
from dashboard.editing.merging import Clash, merged
from dashboard.nested import NestedForm, Paragraph
from engine.errors import Invalid, Problem
from engine.formats.yaml_text import lines_of, read_yaml, write_yaml
from engine.schema.spec import Spec
from engine.templates import placeholders
from runs.suites.selection import SuiteRequest
from runs.suites.starting import start_suite_run
from testcases.finding import active_cases, using_tool
from workspaces.errors import NotFound

_YAML = Paragraph("yaml", "The Spec", rows=20, code=True)
_TOOLS_OFFERED = 10
_GRADING = ("evaluations", "judge")  # These sections, and the YAML, can change how runs are graded.


@page(get="read", post="write")
def section(request: PageRequest, assistant: Assistant, name: str = "prompt") -> HttpResponseBase:
    if name not in SECTIONS:
        raise NotFound("There is no page at this address.")
    shown, base, clash = SECTIONS[name], _base(request, assistant), None
    offers = Offers.of(assistant.workspace_id, base)
    form = NestedForm(shown.nodes(offers), base.dump(), request.POST or None)
    if form.is_bound:
        try:
            if name == "knowledge":
                _add_documents(request, form)
            return _save(request, assistant, base, Spec.parse(with_pasted_tools(form.read())))
        except Invalid as error:
            form.show(error)
        except Clash as error:
            clash = error
    else:
        form.read()  # Reading the form maps each path to its control.
        problems = draft_problems(assistant.workspace_id, base)
        form.show(Invalid([problem for problem in problems if shown.holds(problem.field)]))
    warnings = list(_warnings(offers)) if name == "prompt" else []
    context = {"section": shown, "warnings": warnings, "encodings": ENCODINGS.items()}
    return _editor(request, "section", form, base, clash, context)


@page(get="read", post="write")
def as_yaml(request: PageRequest, assistant: Assistant) -> HttpResponseBase:
    base, clash = _base(request, assistant), None
    form = NestedForm([_YAML], {"yaml": write_yaml(base.dump())}, request.POST or None)
    text = form.read().get("yaml", "")
    try:
        if form.is_bound:
            sent = Spec.parse(read_yaml(text))
            spec = with_documents_read(assistant.workspace_id, sent)
            saved = _save(request, assistant, base, spec)
            for warning in document_warnings(assistant.workspace_id, sent):
                messages.warning(request, warning)
            return saved
        form.problems += _by_line(text, draft_problems(assistant.workspace_id, base))
    except Invalid as error:
        form.place(Problem("yaml", message) for message in _by_line(text, error.problems))
    except Clash as error:
        clash = error
    return _editor(request, "yaml", form, base, clash, {})


@page(post="test")
def run_tool_cases(request: PageRequest, assistant: Assistant) -> HttpResponseBase:
    wanted = SuiteRequest.parse({"tool": request.POST.get("tool", "")})
    return redirect("suite-run", start_suite_run(request.actor, assistant, wanted).id)


def side_links(assistant: Assistant, current: str) -> dict[str, Any]:
    """Build the context for the list of sections in `assistants/draft_base.html`."""
    spec = draft_of(assistant)
    faulty = [problem.field for problem in draft_problems(assistant.workspace_id, spec)]
    sizes = {key: len(value) for key, value in spec if isinstance(value, list | dict)}
    sizes["guards"] = len(spec.guards.input) + len(spec.guards.output)
    links = [
        {
            "section": each,
            "count": sizes.get(each.name),
            "has_problem": any(map(each.holds, faulty)),
        }
        for each in SECTIONS.values()
    ]
    return {"tab": "Assistant", "sections": links, "current": current}


def _base(request: PageRequest, assistant: Assistant) -> Spec:
    """Load the draft as it was when the form was rendered."""
    return load_spec(assistant.workspace_id, request.POST.get("based_on") or assistant.draft_hash)


def _save(request: PageRequest, assistant: Assistant, base: Spec, mine: Spec) -> HttpResponseBase:
    with editing(assistant):
        theirs, author = draft_of(assistant), _names(authors_since(assistant, base.hash))
        spec = mine
        if theirs.hash != base.hash:
            spec = Spec.parse(merged(request, base.dump(), mine.dump(), theirs.dump()))
        save_draft(request.actor, assistant, spec)
    if spec.hash != mine.hash:
        messages.success(request, f"Saved, together with what {author} changed meanwhile.")
    else:
        messages.success(request, "Saved." if spec.hash != theirs.hash else "Nothing had changed.")
    if "run" in request.POST:
        start_suite_run(request.actor, assistant, SuiteRequest())
        return redirect("tests", assistant.slug)
    old, new = ({tool.id: tool for tool in side.tools} for side in (theirs, spec))
    edited = [name for name in new | old if old.get(name) != new.get(name)][:_TOOLS_OFFERED]
    query = urlencode({"edited": edited}, doseq=True)
    return redirect(f"{request.path}?{query}" if query else request.path)


def _editor(
    request: PageRequest,
    template: str,
    form: NestedForm,
    base: Spec,
    clash: Clash | None,
    context: dict[str, Any],
) -> HttpResponseBase:
    assistant = request.assistant
    cases = active_cases(assistant)
    edited = [] if form.is_bound else request.GET.getlist("edited")[:_TOOLS_OFFERED]
    counts = {tool: cases.filter(using_tool(tool)).count() for tool in edited}
    context |= side_links(assistant, context["section"].name if context else template) | {
        "form": form,
        "based_on": base.hash,
        "clash": clash,
        "other_author": clash and _authors_of(clash, assistant, base),
        "has_cases": cases.exists(),
        "has_mcp_tools": any(tool.mcp for tool in base.tools),
        "offers_regrade": not form.is_bound
        and (not context or context["section"].name in _GRADING),
        "edited_tools": [(tool, count) for tool, count in counts.items() if count],
    }
    return render(request, f"assistants/{template}.html", context)


def _authors_of(clash: Clash, assistant: Assistant, base: Spec) -> str:
    def clashes(before: Spec, after: Spec) -> bool:
        return clash.is_part_of(before.dump(), after.dump())

    return _names(authors_since(assistant, base.hash, clashes))


def _names(authors: list[str]) -> str:
    return " and ".join(authors) or "someone else"


def _add_documents(request: PageRequest, form: NestedForm) -> None:
    """Add each uploaded file as a row, so that its text is kept if the form is refused."""
    unread = []
    for file in request.FILES.getlist("files"):
        try:
            document, warning = document_of(file, request.POST.get("encoding", ""))
        except ValueError as error:
            unread.append(Problem("", f"{file.name}: {error}"))
            continue
        form.add_row(DOCUMENTS, document)
        if warning:
            messages.warning(request, f"{file.name}: {warning}")
    if unread:
        raise Invalid(unread)


def _warnings(offers: Offers) -> Iterator[str]:
    spec = offers.spec
    if not spec.target.uses_provider:
        yield "An agent answers in place of this model. See the section Agent."
    if spec.provider and spec.provider not in offers.providers:
        yield f"This workspace has no provider named “{spec.provider}”. Choose another, or add it."
    if missing := [name for name in placeholders(spec.prompt or "") if name not in spec.variables]:
        yield (
            f"The prompt uses {', '.join(missing[:10])} without a default value. "
            "Add one under Variables, or give one in every case and call."
        )


def _by_line(text: str, problems: list[Problem]) -> list[str]:
    paths = [problem.field for problem in problems if problem.field]
    lines = lines_of(text, paths) if paths else {}
    return [f"Line {lines[p.field]}, {p}" if p.field else p.message for p in problems[:20]]
