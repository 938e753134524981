from uuid import UUID

from django.contrib import messages
from django.http import HttpResponseBase
from django.shortcuts import redirect, render

from dashboard.access import Visit, page
from dashboard.merging import Clash, drawn_from, merged
from dashboard.nested import Line, NestedForm, Node, Password
from dashboard.paging import paged
from engine.errors import Invalid
from workspaces.models import Secret
from workspaces.scoping import locked
from workspaces.secrets import SecretSettings, create_secret, delete_secret, update_secret


@page(get="read")
def secrets(request: Visit) -> HttpResponseBase:
    found = paged(request, Secret.objects.of(request.actor.workspace), oldest_first=True)
    return render(request, "providers/secrets.html", {"page": found})


@page(get="admin", post="admin")
def new(request: Visit) -> HttpResponseBase:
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
def edit(request: Visit, id: UUID) -> HttpResponseBase:
    secret = Secret.objects.find(request.actor.workspace, id=id)
    (base, based_on), clash = drawn_from(request, _stored(secret)), None
    hint = "A value is stored. Leave this empty to keep it."
    form = NestedForm(_nodes(hint), base, request.POST or None)
    if form.is_bound:
        try:
            with locked(secret.workspace_id):
                now, typed = Secret.objects.find(secret.workspace_id, id=id), form.read()
                wanted = merged(request, base, typed, _stored(now))
                if "value" in typed and wanted.get("origin") != typed.get("origin"):
                    raise Invalid.at("origin", "Someone else changed this. Load the page again.")
                update_secret(request.actor, now.name, SecretSettings.parse(wanted).model_dump())
            return _saved(request)
        except Invalid as error:
            form.show(error)
        except Clash as error:
            clash = error
    context = {"secret": secret, "form": form, "based_on": based_on, "clash": clash}
    return render(request, "providers/secret.html", context)


@page(post="admin", of=Secret)
def delete(request: Visit, id: UUID) -> HttpResponseBase:
    name = Secret.objects.find(request.actor.workspace, id=id).name
    delete_secret(request.actor, name)
    messages.success(request, f"Deleted {name}.")
    return redirect("secrets")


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


def _saved(request: Visit) -> HttpResponseBase:
    messages.success(request, "Saved.")
    return redirect("secrets")
