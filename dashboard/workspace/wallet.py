"""Shows the wallet with its ledger, and edits its credit and the assistants' budgets."""

from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpResponseBase
from django.shortcuts import redirect, render

from assistants.drafts import update_assistant
from assistants.models import Assistant
from dashboard.access import PageRequest, page
from dashboard.editing.forms import Form
from dashboard.paging import paged
from dashboard.templatetags.figures import exact_usd
from engine.errors import Invalid
from engine.money import to_nanos, to_usd
from runs.models import Run
from workspaces import wallet as service
from workspaces.models import LedgerEntry
from workspaces.wallet import Credit, Debit


class AmountForm(Form):
    amount = forms.DecimalField(label="Amount in USD")


@page(get="read", post="admin")
def wallet(request: PageRequest) -> HttpResponseBase:
    form, workspace = AmountForm(request.POST or None), request.actor.workspace
    if form.is_valid():
        lowers = "debit" in request.POST
        try:
            amount = (Debit if lowers else Credit).parse(form.cleaned_data).amount
            (service.debit if lowers else service.credit)(request.actor, amount)
        except Invalid as error:
            form.show(error)
        else:
            done = "Lowered the limit by" if lowers else "Added"
            messages.success(request, f"{done} {exact_usd(to_nanos(amount))}.")
            return redirect("wallet")
    held = service.wallet_of(workspace.id)
    entries = paged(request, LedgerEntry.objects.of(workspace), size=25)
    charged = Run.objects.by_id(workspace.id, [row.run_id for row in entries.rows if row.run_id])
    runs: dict[UUID | None, Run] = {run.id: run for run in charged.select_related("assistant")}
    context = {
        "form": form,
        "wallet": held,
        "free": held and max(0, held.balance - held.reserved),
        "default_budget": held and service.DEFAULT_RUN_BUDGET,
        "budgets": [
            (each, to_usd(each.run_budget) if each.run_budget else "")
            for each in Assistant.objects.of(workspace).order_by("name")
        ],
        "page": entries,
        "ledger": [(entry, runs.get(entry.run_id)) for entry in entries.rows],
    }
    return render(request, "workspace/wallet.html", context)


@page(post="write")
def set_budget(request: PageRequest, assistant: Assistant) -> HttpResponseBase:
    budget = request.POST.get("run_budget", "").strip() or None
    update_assistant(request.actor, assistant, {"run_budget": budget})
    messages.success(request, f"Saved the budget of {assistant.name}.")
    return redirect("wallet")
