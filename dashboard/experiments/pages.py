"""Lists an assistant's experiments, and shows one with what it has found so far."""

from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import render

from assistants.models import Assistant
from dashboard.access import PageRequest, page
from dashboard.experiments.kinds import KIND_PAGES
from dashboard.paging import id_in, paged
from experiments.lifecycle import experiments_of
from experiments.models import Experiment
from runs.queue.delays import delay_warning


@page(get="read")
def experiments(request: PageRequest, assistant: Assistant) -> HttpResponse:
    found = paged(request, experiments_of(assistant), size=25)
    busy = any(not each.finished_at for each in found.rows)
    context = {
        "kinds": KIND_PAGES.items(),
        "page": found,
        "rows": [
            (each, KIND_PAGES[each.kind], KIND_PAGES[each.kind].summary(each))
            for each in found.rows
        ],
        "busy": busy,
        "delay": busy and delay_warning(assistant.workspace_id, assistant_id=assistant.id),
    }
    return render(request, "experiments/list.html", context)


@page(get="read", of=Experiment)
def experiment(request: PageRequest, id: UUID) -> HttpResponse:
    found = Experiment.objects.find(request.actor.workspace, "assistant", id=id)
    request.assistant, kind, ended = found.assistant, KIND_PAGES[found.kind], found.finished_at
    context = {
        "tab": "Experiments",
        "experiment": found,
        "kind": kind,
        "is_on_draft": found.spec_hash == found.assistant.draft_hash,
        "took_ms": ended and round((ended - found.created_at).total_seconds() * 1000),
        "delay": not ended and delay_warning(found.workspace_id, assistant_id=found.assistant_id),
        "open_run": id_in(request, "run"),
    }
    return render(request, f"experiments/{found.kind}.html", context | kind.context(request, found))
