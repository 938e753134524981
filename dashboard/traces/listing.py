"""Shows the Traces tab: the list, the share that is evaluated, and how to connect an app."""

from decimal import Decimal
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponseBase
from django.shortcuts import redirect, render

from api.links import public_url
from assistants.drafts import draft_of
from assistants.models import Assistant
from dashboard.access import PageRequest, page
from dashboard.editing.forms import Form, given
from dashboard.paging import id_in, paged
from engine.grading.grade import checks_of
from runs.models import Exchange, Run
from runs.queue.presence import worker_warning
from runs.reading import summaries
from traces.models import Trace
from traces.reading import TraceFilter, has_new_spans, traced_runs
from traces.settings import TraceSettings, change_settings, settings_of, spec_for_traces
from workspaces.access.keys import NewKey, create_key

_COUNTED = 1000
_TITLE_LENGTH = 300


class ShareForm(Form):
    percent = forms.DecimalField(
        label="Percent of new traces",
        min_value=0,
        max_value=100,
        widget=forms.NumberInput({"step": "any"}),
    )


@page(get="read", post="write")
def traces(request: PageRequest, assistant: Assistant) -> HttpResponseBase:
    percent = f"{(Decimal(str(settings_of(assistant).evaluation_share)) * 100).normalize():f}"
    form = ShareForm(request.POST or None, initial={"percent": percent})
    if form.is_valid():
        share = float(form.cleaned_data["percent"] / 100)
        change_settings(request.actor, assistant, TraceSettings(evaluation_share=share))
        messages.success(request, "Saved.")
        return redirect("traces", assistant.slug)

    wanted = TraceFilter.parse(given(request.GET, TraceFilter.model_fields))
    found = paged(request, traced_runs(assistant, wanted))
    target, waiting = spec_for_traces(assistant), has_new_spans(assistant)
    has_traces = bool(found.rows) or traced_runs(assistant, TraceFilter()).exists()
    context = {
        "form": form,
        "percent": percent,
        "version_number": target.number,
        "checks": len(checks_of(target.spec, None)),
        "draft_differs": target.spec.evaluations != draft_of(assistant).evaluations,
        "wanted": wanted,
        "has_traces": has_traces,
        "page": found,
        "rows": _rows(assistant, found.rows),
        "chips": [(status, _count(assistant, status)) for status in ("failed", "errored")],
        "busy": waiting or not has_traces or any(not run.finished_at for run in found.rows),
        "delay": waiting and worker_warning(),
        "open_run": id_in(request, "run"),
        "endpoint": _endpoint(request, assistant),
    }
    return render(request, "traces/list.html", context)


@page(post="admin")
def make_key(request: PageRequest, assistant: Assistant) -> HttpResponseBase:
    """Make a key that can only send traces. It appears in this response and nowhere else."""
    new = NewKey.parse({"name": f"Traces of {assistant.slug}", "scopes": ["trace"]})
    context = {"token": create_key(request.actor, new)[1]}
    return render(
        request, "traces/variables.html", context | {"endpoint": _endpoint(request, assistant)}
    )


def _endpoint(request: PageRequest, assistant: Assistant) -> str:
    return public_url(request, f"/api/v1/assistants/{assistant.slug}/otlp")


def _count(assistant: Assistant, status: str) -> str:
    count = traced_runs(assistant, TraceFilter.parse({"status": status}))[: _COUNTED + 1].count()
    return f"{_COUNTED:,}+" if count > _COUNTED else f"{count:,}"


def _rows(assistant: Assistant, runs: list[Run]) -> list[dict[str, Any]]:
    workspace_id, ids = assistant.workspace_id, [run.id for run in runs]
    logged = summaries(workspace_id, ids)
    said = dict(Exchange.objects.by_id(workspace_id, ids).values_list("id", "content"))
    sessions = dict(Trace.objects.by_id(workspace_id, ids).values_list("id", "session"))
    return [
        {
            "run": run,
            "title": " ".join(
                part.get("text", "")[:_TITLE_LENGTH] for part in said.get(run.id) or ()
            ).strip(),
            "session": sessions.get(run.id),
            "summary": logged.get(run.id, {}),
        }
        for run in runs
    ]
