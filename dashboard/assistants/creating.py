"""Creates an assistant from a name, a provider, a model and a prompt."""

from itertools import count

from django.http import HttpResponseBase
from django.shortcuts import redirect, render
from django.utils.text import slugify

from assistants.drafts import AssistantSettings, create_assistant
from assistants.models import Assistant, Provider
from dashboard.access import PageRequest, page
from dashboard.nested import Choice, Line, NestedForm, Paragraph
from engine.errors import Invalid, Problem
from workspaces.db.locks import locked

_SLUG_LENGTH = 56
_REQUIRED = ("name", "provider", "model", "prompt")


@page(get="write", post="write")
def new(request: PageRequest) -> HttpResponseBase:
    return creation_page(request, "assistants/new.html", then="tests")


def creation_page(request: PageRequest, template: str, *, then: str) -> HttpResponseBase:
    providers = Provider.objects.of(request.actor.workspace).order_by("stand_in", "id")
    prices = dict(providers.values_list("name", "prices"))
    names = list(prices)
    chosen = request.POST.get("provider") or request.GET.get("provider")
    provider = chosen if chosen and chosen in names else next(iter(names), "")
    nodes = [
        Line("name", "Name", placeholder="Support assistant"),
        Choice("provider", "Provider", names, size="part"),
        # There is always a list of suggestions, since a connection test fills it in.
        Line("model", "Model", size="part", suggestions=list(prices.get(provider) or [""])),
        Paragraph(
            "prompt",
            "Prompt",
            rows=6,
            placeholder="You are the support assistant of a bicycle shop. Be brief and friendly.",
        ),
    ]
    form = NestedForm(nodes, {"provider": provider}, request.POST or None)
    if form.is_bound:
        try:
            return redirect(then, _create(request, form.read()).slug)
        except Invalid as error:
            form.show(error, under="draft")
    return render(request, template, {"form": form, "provider": provider})


def _create(request: PageRequest, typed: dict[str, str]) -> Assistant:
    if missing := [key for key in _REQUIRED if not typed.get(key)]:
        raise Invalid(Problem(key, "This field is required.") for key in missing)
    name = typed.pop("name")
    with locked(request.actor.workspace.id):
        slug = free_slug(request, name)
        settings = AssistantSettings.parse({"slug": slug, "name": name, "draft": typed})
        return create_assistant(request.actor, settings)


def free_slug(request: PageRequest, name: str) -> str:
    stem = slugify(name)[:_SLUG_LENGTH].strip("-_") or "assistant"
    similar = Assistant.objects.of(request.actor.workspace).filter(slug__startswith=stem)
    taken = set(similar.values_list("slug", flat=True))
    slugs = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(slug for slug in slugs if slug not in taken)
