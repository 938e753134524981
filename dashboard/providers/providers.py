"""Lists, edits, tests and deletes providers."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import reverse

from api.deferred import DeferredResponse
from assistants.dependents import in_words, provider_dependents
from assistants.models import Provider
from assistants.providers import ProviderSettings, create_provider, delete_provider
from dashboard.access import PageRequest, page
from dashboard.editing.merging import Clash, drawn_from, editors_since, merged
from dashboard.nested import Checkbox, NestedForm
from dashboard.paging import paged
from dashboard.providers.consequences import Unconfirmed, change_provider
from dashboard.providers.forms import (
    PRESETS,
    connection_nodes,
    headers_node,
    limit_nodes,
    protocol_node,
)
from engine.errors import Invalid
from runs.connection_test import ConnectionTest, resources_for_test, try_connection
from workspaces.db.locks import locked

_SHOWN = [name for name in ProviderSettings.model_fields if name != "api_key"]


@page(get="read")
def providers(request: PageRequest) -> HttpResponseBase:
    found = paged(request, Provider.objects.of(request.actor.workspace), oldest_first=True)
    return render(request, "providers/providers.html", {"page": found})


@page(get="admin", post="admin")
def new(request: PageRequest) -> HttpResponseBase:
    nodes = [*connection_nodes(), protocol_node(is_new=True), headers_node(request.actor.workspace)]
    form = NestedForm([*nodes, *limit_nodes()], {}, request.POST or None)
    if form.is_bound:
        try:
            return _saved(
                request, create_provider(request.actor, ProviderSettings.parse(form.read()))
            )
        except Invalid as error:
            form.show(error)
    return render(request, "providers/provider.html", {"form": form, "presets": PRESETS})


@page(get="admin", post="admin", of=Provider)
def edit(request: PageRequest, id: UUID) -> HttpResponseBase:
    provider = Provider.objects.find(request.actor.workspace, id=id)
    (base, based_on), clash = drawn_from(request, _stored(provider)), None
    nodes = connection_nodes(has_key=provider.has_api_key)
    nodes += [Checkbox("remove_key", "Remove the stored key")] if provider.has_api_key else []
    nodes += [protocol_node(), headers_node(request.actor.workspace)]
    form = NestedForm([*nodes, *limit_nodes()], base, request.POST or None)
    unconfirmed = None
    if form.is_bound:
        try:
            return _saved(request, _update(request, id, base, form.read()))
        except Invalid as error:
            form.show(error)
        except Clash as error:
            clash = error
        except Unconfirmed as question:
            unconfirmed = question
    dependents = provider_dependents(provider.workspace_id, provider.name)
    context = {
        "provider": provider,
        "form": form,
        "based_on": based_on,
        "clash": clash,
        "other_author": clash
        and editors_since(request, "provider.changed", subject__in=[base["name"], provider.name]),
        "unconfirmed": unconfirmed,
        "dependents": dependents,
        "dependents_in_words": in_words(dependents),
    }
    return render(request, "providers/provider.html", context)


@page(post="admin", of=Provider)
def delete(request: PageRequest, id: UUID) -> HttpResponseBase:
    name = Provider.objects.find(request.actor.workspace, id=id).name
    delete_provider(request.actor, name)
    messages.success(request, f"Deleted {name}.")
    return redirect("providers")


@page(post="admin")
def connection(request: PageRequest) -> HttpResponseBase:
    """Test the URL, protocol, key and headers in the provider's form, or else the stored ones."""
    name = request.POST.get("provider", "")
    test = ConnectionTest.parse({"model": request.POST.get("model", "").strip() or None})
    provider = Provider.objects.find(request.actor.workspace, name=name)
    try:
        unsaved = _unsaved(request, provider)
        resources = resources_for_test(request.actor.workspace, name, unsaved)
    except Invalid as error:
        refusal = " ".join(problem.message for problem in error.problems)
        return render(request, "providers/connection.html", {"refusal": refusal})

    async def respond() -> HttpResponse:
        context = {
            "result": await try_connection(resources, name, test),
            "is_unsaved": bool(unsaved),
            "in_first_use": "first_use" in request.GET,
            "has_model_field": request.GET.get("first_use") != "case",
        }
        return HttpResponse(render_to_string("providers/connection.html", context))

    return DeferredResponse(respond)


def _unsaved(request: PageRequest, provider: Provider) -> dict[str, Any]:
    typed: dict[str, Any] = {}
    if (url := request.POST.get("base_url", provider.base_url).strip()) != provider.base_url:
        typed["base_url"] = url
    protocol = request.POST.get("protocol", provider.protocol)
    if typed or protocol != provider.protocol:
        typed["protocol"] = protocol
    key = request.POST.get("api_key", "").strip()
    if key or any(request.POST.getlist("remove_key")):
        typed["api_key"] = key
    if any(field.startswith("headers") for field in request.POST):
        node, stored = headers_node(request.actor.workspace), {"headers": provider.headers}
        headers = NestedForm([node], stored, request.POST).read().get("headers", {})
        typed |= {"headers": headers} if headers != provider.headers else {}
    return typed


def _stored(provider: Provider) -> dict[str, Any]:
    return {name: value for name in _SHOWN if (value := getattr(provider, name)) is not None}


def _update(
    request: PageRequest, id: UUID, base: dict[str, Any], typed: dict[str, Any]
) -> Provider:
    key = typed.pop("api_key", "" if typed.pop("remove_key", False) else None)
    with locked(request.actor.workspace.id):
        provider = Provider.objects.find(request.actor.workspace, id=id)
        wanted = merged(request, base, typed, _stored(provider))
        if key and wanted.get("base_url") != typed.get("base_url"):
            raise Invalid.at("base_url", "Someone else changed this. Load the page again.")
        # An emptied field goes back to its default.
        settings = ProviderSettings.parse(wanted | {"api_key": key})
        return change_provider(request, provider, settings.model_dump())


def _saved(request: PageRequest, provider: Provider) -> HttpResponseBase:
    messages.success(request, "Saved.")
    return redirect(reverse("provider", args=[provider.id], query={"test": 1}))
