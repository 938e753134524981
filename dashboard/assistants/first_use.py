"""Guides a new user through adding a provider, an assistant and a case, and running it."""

from typing import Any
from uuid import UUID

from django.http import HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse

from assistants.dependents import provider_dependents
from assistants.drafts import draft_of
from assistants.models import Assistant, Provider
from assistants.providers import ProviderSettings, create_provider
from dashboard.access import PageRequest, page
from dashboard.assistants.creating import creation_page
from dashboard.nested import Choice, Line, NestedForm, Paragraph
from dashboard.providers.consequences import Unconfirmed, change_provider
from dashboard.providers.forms import PRESETS, connection_nodes, protocol_node
from engine.errors import Invalid, Problem
from engine.outbound.addresses import origin_of
from engine.protocols.registry import default_protocol
from engine.schema.case import Case
from runs.models import Run
from runs.queue.presence import worker_warning
from runs.reading import summaries
from runs.suites.starting import start_case
from testcases.editing import create_case
from testcases.finding import active_cases
from testcases.models import TestCase
from workspaces.db.locks import locked

_CHECKS = {"contains": "Holds these words", "judge": "Meets a rubric, judged by the model"}
_CASE = [
    Paragraph("content", "The user says", placeholder="What is the capital of France?", trim=True),
    Choice("type", "It passes if the reply", _CHECKS, default="contains"),
    Line(
        "value",
        "Words",
        when=("type", ["contains"]),
        placeholder="Paris",
        help="Letter case does not matter.",
    ),
    Paragraph("rubric", "Rubric", when=("type", ["judge"]), placeholder="Answers in one sentence."),
]


@page(get="write", post="admin")
def connect(request: PageRequest) -> HttpResponseBase:
    """Add a provider. With `?provider=`, correct the one whose connection test failed."""
    providers = Provider.objects.of(request.actor.workspace).filter(stand_in=False)
    known = providers.filter(name=request.GET.get("provider", "")).first()
    nodes = [*connection_nodes(), protocol_node(is_new=True)]
    form = NestedForm(nodes, _connection_of(known) if known else {}, request.POST or None)
    unconfirmed = None
    if form.is_bound:
        try:
            provider = _connect(request, known.name if known else None, form.read())
            return redirect(reverse("first-assistant", query={"provider": provider.name}))
        except Invalid as error:
            form.show(error)
        except Unconfirmed as question:
            unconfirmed = question
    context = {
        "form": form,
        "presets": PRESETS,
        "providers": [] if known else providers[:5],
        "unconfirmed": unconfirmed,
    }
    return render(request, "assistants/start_connect.html", context)


@page(get="write", post="write")
def first_assistant(request: PageRequest) -> HttpResponseBase:
    return creation_page(request, "assistants/start_assistant.html", then="first-case")


@page(get="write", post="write")
def first_case(request: PageRequest, assistant: Assistant) -> HttpResponseBase:
    form = NestedForm(_CASE, {"type": "contains"}, request.POST or None)
    if form.is_bound:
        try:
            stored = create_case(assistant, _case(assistant, form.read()))
            start_case(stored)
            return redirect("first-result", stored.id)
        except Invalid as error:
            form.show(error, under="evaluations.0")
    context = {"form": form, "provider": draft_of(assistant).provider}
    return render(request, "assistants/start_case.html", context)


@page(get="write", post="test", of=TestCase)
def first_result(request: PageRequest, id: UUID) -> HttpResponseBase:
    stored = TestCase.objects.find(request.actor.workspace, id=id)
    if request.method == "POST":
        start_case(stored)
        return redirect("first-result", id)
    run = Run.objects.of(stored.workspace_id).filter(test_case=stored).order_by("id").last()
    if run is None:
        return redirect("tests", stored.assistant.slug)
    summary = summaries(stored.workspace_id, [run.id]).get(run.id)
    has_replied = summary is not None and summary["output"] is not None
    context = {
        "case": stored,
        "run": run,
        "summary": summary,
        "connection": "ok" if has_replied else "failed" if run.ending == "error" else "",
        "is_going": run.status in ("queued", "running"),
        "worker_warning": worker_warning(),
    }
    return render(request, "assistants/start_result.html", context)


def _connection_of(provider: Provider) -> dict[str, str]:
    """Leave the protocol to the base URL where that gives the same, since the URL may be edited."""
    values = {"name": provider.name, "base_url": provider.base_url}
    is_default = provider.protocol == default_protocol(provider.base_url)
    return values if is_default else values | {"protocol": provider.protocol}


def _connect(request: PageRequest, corrected: str | None, typed: dict[str, Any]) -> Provider:
    """Change the provider of the typed name, so that coming back to this step is no mistake.

    A new name renames the provider that is being corrected, unless something uses that one.
    """
    settings, workspace_id = ProviderSettings.parse(typed), request.actor.workspace.id
    with locked(workspace_id):
        own = Provider.objects.of(workspace_id).filter(stand_in=False)
        provider = own.filter(name=settings.name).first()
        if provider is None and corrected and not provider_dependents(workspace_id, corrected):
            provider = own.filter(name=corrected).first()
        if provider is None:
            return create_provider(request.actor, settings)
        if origin_of(settings.base_url) != origin_of(provider.base_url):
            typed = {"api_key": ""} | typed  # The stored key goes to no other server.
        typed = typed | {"protocol": settings.protocol or default_protocol(settings.base_url)}
        return change_provider(request, provider, typed, asks_of_a_new_key=True)


def _case(assistant: Assistant, typed: dict[str, str]) -> Case:
    needed = ("content", "rubric" if typed.get("type") == "judge" else "value")
    if missing := [key for key in needed if not typed.get(key)]:
        raise Invalid(Problem(key, "This field is required.") for key in missing)
    content, earlier = typed.pop("content"), active_cases(assistant).count()
    check = {**typed, "ignore_case": True} if "value" in typed else typed
    name = f"Test {earlier + 1}" if earlier else "First test"
    return Case.parse({"name": name, "content": content, "evaluations": [check]})
