"""Lists, edits and deletes secrets."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpResponseBase
from django.shortcuts import redirect, render

from assistants.dependents import change_secret, in_words
from dashboard.access import PageRequest, page
from dashboard.editing.merging import Clash, drawn_from, editors_since, merged
from dashboard.nested import Line, NestedForm, Node, Password
from dashboard.paging import paged
from dashboard.providers.consequences import Unconfirmed, ask_first, secret_users
from engine.errors import Invalid
from workspaces.db.locks import locked
from workspaces.models import Secret
from workspaces.secrets import SecretSettings, create_secret, delete_secret


@page(get="read")
def secrets(request: PageRequest) -> HttpResponseBase:
    found = paged(request, Secret.objects.of(request.actor.workspace), oldest_first=True)
    return render(request, "providers/secrets.html", {"page": found})


@page(get="admin", post="admin")
def new(request: PageRequest) -> HttpResponseBase:
    hint = "The whole value of the header, such as Bearer and a token. It is never shown again."
    form = NestedForm(_nodes(hint), {}, request.POST or None)
    if form.is_bound:
        try:
            create_secret(request.actor, SecretSettings.parse(form.read()))
            return _saved(request)
        except Invalid as error:
            form.show(error)
    return render(request, "providers/secret.html", {"form": form})


@page(get="admin", post="admin", of=Secret)
def edit(request: PageRequest, id: UUID) -> HttpResponseBase:
    secret = Secret.objects.find(request.actor.workspace, id=id)
    (base, based_on), clash = drawn_from(request, _stored(secret)), None
    hint = "A value is stored. Leave this empty to keep it."
    form, unconfirmed = NestedForm(_nodes(hint), base, request.POST or None), None
    if form.is_bound:
        try:
            with locked(secret.workspace_id):
                now, typed = Secret.objects.find(secret.workspace_id, id=id), form.read()
                wanted = merged(request, base, typed, _stored(now))
                if "value" in typed and wanted.get("origin") != typed.get("origin"):
                    raise Invalid.at("origin", "Someone else changed this. Load the page again.")
                _change(request, now, SecretSettings.parse(wanted))
            return _saved(request)
        except Invalid as error:
            form.show(error)
        except Clash as error:
            clash = error
        except Unconfirmed as question:
            unconfirmed = question
    dependents = secret_users(secret.workspace_id, secret.name)
    context = {
        "secret": secret,
        "form": form,
        "based_on": based_on,
        "clash": clash,
        "other_author": clash
        and editors_since(request, "secret.changed", subject__in=[base["name"], secret.name]),
        "unconfirmed": unconfirmed,
        "dependents": dependents,
        "dependents_in_words": in_words(dependents),
    }
    return render(request, "providers/secret.html", context)


@page(post="admin", of=Secret)
def delete(request: PageRequest, id: UUID) -> HttpResponseBase:
    name = Secret.objects.find(request.actor.workspace, id=id).name
    delete_secret(request.actor, name)
    messages.success(request, f"Deleted {name}.")
    return redirect("secrets")


def _change(request: PageRequest, before: Secret, settings: SecretSettings) -> None:
    """The caller holds the lock, so that a change that is not confirmed is undone."""
    after = change_secret(request.actor, before.name, settings.model_dump())
    if after.name != before.name:
        consequence = "These cannot send the secret until they are given the new name."
    elif after.origin != before.origin:
        consequence = f"These can no longer send the secret to {before.origin}."
    else:
        return
    ask_first(request, consequence, secret_users(before.workspace_id, before.name))


def _nodes(hint: str) -> list[Node]:
    return [
        Line("name", "Name", code=True, placeholder="SHOP_TOKEN"),
        Line(
            "origin",
            "Sent only to",
            placeholder="https://shop.example",
            help="The value goes to this scheme, host and port, and nowhere else.",
        ),
        Password("value", "Value", help=hint),
    ]


def _stored(secret: Secret) -> dict[str, str]:
    return {"name": secret.name, "origin": secret.origin}


def _saved(request: PageRequest) -> HttpResponseBase:
    messages.success(request, "Saved.")
    return redirect("secrets")
