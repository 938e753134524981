"""Lists, edits and tests webhooks, and shows their deliveries.

A secret appears only in the response that made it, and never in a session or a URL.
"""

from datetime import timedelta
from typing import Any
from uuid import UUID

import orjson
from django import forms
from django.contrib import messages
from django.db.models import OuterRef, Subquery
from django.http import HttpResponseBase
from django.shortcuts import redirect, render
from django.utils import timezone

from api.links import public_url
from dashboard.access import PageRequest, page
from dashboard.editing.forms import Form
from dashboard.editing.merging import Clash, drawn_from, editors_since, merged
from dashboard.paging import paged
from engine.errors import Invalid
from engine.outbound import origin_of
from webhooks import managing
from webhooks.deliveries import deliveries_of
from webhooks.events import MEANINGS
from webhooks.managing import WebhookSettings
from webhooks.models import Delivery, Webhook
from webhooks.summaries import summary
from workspaces.db.locks import locked
from workspaces.errors import Conflict

_STATUSES = ("pending", "delivered", "failed")
# The table of deliveries renews itself while one of them is due this soon.
_SOON = timedelta(seconds=20)


class WebhookForm(Form):
    url = forms.CharField(
        label="URL",
        max_length=4000,
        widget=forms.TextInput(
            {"placeholder": "https://", "autocomplete": "off", "spellcheck": "false"}
        ),
    )
    format = forms.ChoiceField(
        label="Format",
        choices=[("", "By the URL"), ("standard", "Signed JSON"), ("slack", "Slack message")],
        required=False,
    )
    events = forms.MultipleChoiceField(
        label="Events",
        choices=[(kind, f"{kind}: {meaning}") for kind, meaning in MEANINGS.items()],
        initial=[kind for kind in MEANINGS if kind != "suite_run.finished"],
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Choose at least one event."},
    )

    def read(self) -> dict[str, Any]:
        return {name: value for name, value in self.cleaned_data.items() if value != ""}


class StoredWebhookForm(WebhookForm):
    format = forms.ChoiceField(
        label="Format", choices=[("standard", "Signed JSON"), ("slack", "Slack message")]
    )
    enabled = forms.BooleanField(label="Switched on", required=False)


@page(get="admin", post="admin")
def webhooks(request: PageRequest) -> HttpResponseBase:
    form, made, secret = WebhookForm(request.POST or None), None, None
    if form.is_valid():
        try:
            settings, server = WebhookSettings.parse(form.read()), public_url(request, "")
            made, secret = managing.create_webhook(request.actor, settings, server_url=server)
        except Invalid as error:
            form.show(error)
        except Conflict as error:
            form.add_error(None, str(error))
        else:
            if made.format == "slack":
                messages.success(request, "Added. Send a test to see it in Slack.")
                return redirect("webhook", made.id)
            form = WebhookForm()
    workspace = request.actor.workspace
    newest = Delivery.objects.of(workspace).filter(webhook=OuterRef("id")).order_by("-id")
    listed = Webhook.objects.of(workspace).annotate(last=Subquery(newest.values("id")[:1]))
    last = Delivery.objects.by_id(workspace.id, listed.values_list("last", flat=True)).in_bulk()
    rows = [(each, last.get(each.last)) for each in listed.order_by("id")]
    context = {"form": form, "made": made, "secret": secret, "rows": rows}
    return render(request, "workspace/webhooks.html", context)


@page(get="admin", post="admin", of=Webhook)
def webhook(request: PageRequest, id: UUID) -> HttpResponseBase:
    stored = Webhook.objects.find(request.actor.workspace, id=id)
    if request.method != "POST":
        return _show(request, stored)
    (base, _), form, clash = drawn_from(request, {}), StoredWebhookForm(request.POST), None
    if form.is_valid():
        try:
            _save(request, id, base, form.read())
        except Invalid as error:
            form.show(error)
        except Clash as error:
            clash = error
        else:
            messages.success(request, "Saved.")
            return redirect("webhook", id)
    others = clash and editors_since(request, "webhook.changed", subject=origin_of(stored.url))
    return _show(request, stored, form=form, clash=clash, other_author=others)


@page(post="admin", of=Webhook)
def test(request: PageRequest, id: UUID) -> HttpResponseBase:
    managing.send_test(request.actor, id)
    return redirect("webhook", id)


@page(post="admin", of=Webhook)
def replace_secret(request: PageRequest, id: UUID) -> HttpResponseBase:
    stored, secret = managing.replace_secret(request.actor, id)
    return _show(request, stored, secret=secret)


@page(post="admin", of=Webhook)
def delete(request: PageRequest, id: UUID) -> HttpResponseBase:
    managing.delete_webhook(request.actor, id)
    messages.success(request, "Deleted.")
    return redirect("webhooks")


@page(post="admin", of=Delivery)
def resend(request: PageRequest, id: UUID) -> HttpResponseBase:
    return redirect("webhook", managing.resend(request.actor, id).webhook_id)


def _save(request: PageRequest, id: UUID, base: dict[str, Any], typed: dict[str, Any]) -> None:
    with locked(request.actor.workspace.id) as workspace:
        wanted = merged(request, base, typed, _values(Webhook.objects.find(workspace, id=id)))
        managing.update_webhook(request.actor, id, wanted, server_url=public_url(request, ""))


def _values(stored: Webhook) -> dict[str, Any]:
    return {name: getattr(stored, name) for name in ("url", "format", "events", "enabled")}


def _show(request: PageRequest, stored: Webhook, **more: Any) -> HttpResponseBase:
    deliveries, status = deliveries_of(stored), request.GET.get("status")
    found = paged(request, deliveries.filter(status=status) if status in _STATUSES else deliveries)
    soon = timezone.now() + _SOON
    context = {
        "webhook": stored,
        "form": StoredWebhookForm(initial=_values(stored)),
        "based_on": drawn_from(request, _values(stored))[1],
        "page": found,
        "rows": [_described(each) for each in found.rows],
        "statuses": _STATUSES,
        "chosen": status if status in _STATUSES else "",
        "is_going": any(
            each.claim_token or (each.next_attempt_at and each.next_attempt_at < soon)
            for each in found.rows
        ),
    }
    return render(request, "workspace/webhook.html", context | more)


def _described(delivery: Delivery) -> tuple[Delivery, str, str]:
    body = orjson.dumps(delivery.body, option=orjson.OPT_INDENT_2).decode()
    return delivery, summary(delivery.type, delivery.body["data"])[0], body
