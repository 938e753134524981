"""Edits an assistant's name, gate policy and budget, and deletes an assistant."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponseBase
from django.shortcuts import redirect, render

from assistants.drafts import editing, update_assistant
from assistants.models import Assistant
from dashboard.access import PageRequest, page
from dashboard.assistants.drafting import side_links
from dashboard.editing.merging import Clash, drawn_from, editors_since, merged
from dashboard.nested import Choice, Line, NestedForm, Node
from engine.errors import Invalid
from engine.money import to_usd
from runs.removal import delete_assistant

POLICIES = {"all_pass": "Every case must pass", "no_regressions": "No case may get worse"}


@page(get="read", post="write")
def settings(request: PageRequest, assistant: Assistant) -> HttpResponseBase:
    (base, based_on), clash = drawn_from(request, _stored(assistant)), None
    form = NestedForm(_nodes("admin" in request.actor.scopes), base, request.POST or None)
    if form.is_bound:
        try:
            with editing(assistant):
                wanted = merged(request, base, form.read(), _stored(assistant))
                update_assistant(
                    request.actor, assistant, {"name": "", "run_budget": None} | wanted
                )
        except Invalid as error:
            form.show(error)
        except Clash as error:
            clash = error
        else:
            messages.success(request, "Saved.")
            return redirect("assistant-settings", assistant.slug)
    context = {"form": form, "based_on": based_on, "clash": clash}
    if clash:
        actions = "assistant.changed", "gate_policy.changed"
        context["other_author"] = editors_since(request, *actions, subject=assistant.slug)
    context |= {"policy": POLICIES[assistant.gate_policy], **side_links(assistant, "settings")}
    return render(request, "assistants/settings.html", context)


@page(post="write")
def delete(request: PageRequest, assistant: Assistant) -> HttpResponseBase:
    if request.POST.get("confirm", "").strip() != assistant.slug:
        raise Invalid.at("", f"Nothing was deleted. Type {assistant.slug} to confirm.")
    delete_assistant(request.actor, assistant)
    messages.success(request, f"Deleted {assistant.name}.")
    return redirect("assistants")


def _stored(assistant: Assistant) -> dict[str, Any]:
    stored = {"name": assistant.name, "gate_policy": assistant.gate_policy}
    return stored | {"run_budget": to_usd(assistant.run_budget)} if assistant.run_budget else stored


def _nodes(is_owner: bool) -> list[Node]:
    budget = Line(
        "run_budget",
        "Budget for one run, in USD",
        placeholder="No limit, or 1.00 under a wallet",
        help="A run stops before a call that would not fit. Judge and simulated user count too.",
    )
    policy = Choice(
        "gate_policy",
        "To publish a draft",
        POLICIES,
        help="With “No case may get worse”, a failing case is run again on the draft and on the "
        "live version, to tell a regression from luck. Flaky cases, and those that already "
        "fail, then do not hold a draft back.",
    )
    return [Line("name", "Name"), budget, *([policy] if is_owner else [])]
