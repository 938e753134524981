"""Lists, creates, takes over and revokes API keys."""

from datetime import timedelta
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpResponseBase
from django.shortcuts import redirect, render
from django.utils import timezone

from api.links import public_url
from dashboard.access import PageRequest, page
from dashboard.editing.forms import Form
from dashboard.paging import paged
from engine.errors import Invalid
from workspaces.access.keys import NewKey, create_key, revoke_key, take_over_key
from workspaces.models import ApiKey

SCOPES = {
    "read": "Read assistants, cases and runs",
    "test": "Start, cancel and read test runs",
    "invoke": "Make production calls",
    "trace": "Send traces",
    "write": "Edit drafts and cases, publish, approve",
    "admin": "Manage providers, secrets, keys, members and the wallet",
}


class KeyForm(Form):
    name = forms.CharField(
        label="Name", max_length=200, widget=forms.TextInput({"placeholder": "Such as CI"})
    )
    days = forms.TypedChoiceField(
        label="Expires",
        choices=[("", "Never"), *((days, f"In {days} days") for days in (7, 30, 90, 365))],
        coerce=int,
        required=False,
    )
    scopes = forms.MultipleChoiceField(
        label="Scopes",
        choices=[(scope, f"{scope}: {meaning}") for scope, meaning in SCOPES.items()],
        initial=["read", "test"],
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Choose at least one scope."},
    )


@page(get="admin", post="admin")
def keys(request: PageRequest) -> HttpResponseBase:
    """List and create keys. A new key appears only in this response, never in a session or URL."""
    form, made, token, now = KeyForm(request.POST or None), None, None, timezone.now()
    if form.is_valid():
        values = dict(form.cleaned_data)
        if days := values.pop("days"):
            values["expires_at"] = now + timedelta(days)
        try:
            made, token = create_key(request.actor, NewKey.parse(values))
        except Invalid as error:
            form.show(error)
        else:
            form = KeyForm()
    context = {
        "form": form,
        "made": made,
        "token": token,
        "now": now,
        "server": public_url(request, ""),
        "page": paged(request, ApiKey.objects.of(request.actor.workspace)),
    }
    return render(request, "workspace/keys.html", context)


@page(post="admin", of=ApiKey)
def revoke(request: PageRequest, id: UUID) -> HttpResponseBase:
    revoke_key(request.actor, id)
    messages.success(request, "Revoked.")
    return redirect("api-keys")


@page(post="admin", of=ApiKey)
def take_over(request: PageRequest, id: UUID) -> HttpResponseBase:
    key = take_over_key(request.actor, id)
    messages.success(request, f"“{key.name}” is yours, and no longer ends with its maker.")
    return redirect("api-keys")
