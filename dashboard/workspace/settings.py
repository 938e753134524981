"""Creates, edits and deletes a workspace."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponseBase
from django.shortcuts import redirect, render

from dashboard.access import PageRequest, open_workspace, page
from dashboard.editing.forms import Form
from dashboard.editing.merging import Clash, drawn_from, editors_since, merged
from engine.errors import Invalid
from workspaces.access.joining import start_workspace
from workspaces.access.members import update_workspace
from workspaces.db.locks import locked
from workspaces.models import User, Workspace
from workspaces.removal import delete_workspace


class NameForm(Form):
    name = forms.CharField(label="Name", max_length=200)


class SettingsForm(NameForm):
    max_concurrency = forms.IntegerField(
        label="Test runs at once",
        required=False,
        min_value=1,
        help_text="Over all workers. Empty is no cap.",
    )
    requests_per_minute = forms.IntegerField(
        label="Model calls a minute",
        required=False,
        min_value=1,
        help_text="Over all providers. Empty is no cap.",
    )


class DeleteForm(Form):
    confirm = forms.CharField(label="Type its name to confirm")


@page(get="read", post="admin")
def settings(request: PageRequest) -> HttpResponseBase:
    workspace, clash = request.actor.workspace, None
    base, based_on = drawn_from(request, _stored(workspace))
    form = SettingsForm(request.POST or None, initial=base)
    if form.is_valid():
        try:
            with locked(workspace.id) as now:
                wanted = merged(request, base, form.cleaned_data, _stored(now))
                update_workspace(request.actor, wanted)
        except Invalid as error:
            form.show(error)
        except Clash as error:
            clash = error
        else:
            messages.success(request, "Saved.")
            return redirect("workspace")
    context = {"form": form, "based_on": based_on, "clash": clash}
    context["other_author"] = clash and editors_since(request, "workspace.changed")
    return render(request, "workspace/settings.html", context)


def _stored(workspace: Workspace) -> dict[str, Any]:
    return {name: getattr(workspace, name) for name in SettingsForm.base_fields}


@page(get="login", post="login")
def new(request: PageRequest) -> HttpResponseBase:
    form = NameForm(request.POST or None)
    if form.is_valid() and isinstance(request.user, User):
        try:
            member = start_workspace(request.user, name=form.cleaned_data["name"])
        except Invalid as error:
            form.show(error)
        else:
            open_workspace(request, member.workspace_id)
            return redirect("home")
    return render(request, "workspace/new.html", {"form": form})


@page(get="admin", post="admin")
def delete(request: PageRequest) -> HttpResponseBase:
    form, workspace = DeleteForm(request.POST or None), request.actor.workspace
    if form.is_valid():
        try:
            delete_workspace(workspace.id, confirmation=form.cleaned_data["confirm"])
        except Invalid as error:
            form.show(error)
        else:
            messages.success(request, f"Deleted {workspace.name}.")
            return redirect("/")
    return render(request, "workspace/delete.html", {"form": form})
