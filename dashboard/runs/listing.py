"""All runs: tests, the bench and production."""

from django.http import HttpResponse
from django.shortcuts import render

from assistants.models import Assistant
from dashboard.access import Visit, page
from dashboard.forms import given
from dashboard.paging import id_in, paged
from runs.models import Run
from runs.presence import worker_warning
from runs.reading import RunFilter, filtered_runs, summaries
from testcases.models import TestCase

SOURCES = {"test": "Test", "bench": "Bench", "api": "Production"}
_STATUSES = ("passed", "failed", "errored", "running", "queued", "cancelled")


@page(get="read")
def all_runs(request: Visit) -> HttpResponse:
    workspace_id = request.actor.workspace.id
    wanted = RunFilter.parse(given(request.GET, RunFilter.model_fields))
    found = paged(request, filtered_runs(workspace_id, wanted))
    assistants = Assistant.objects.of(workspace_id).order_by("name").in_bulk()
    logged = summaries(workspace_id, [run.id for run in found.rows])
    cases = TestCase.objects.by_id(workspace_id, filter(None, [wanted.test_case]))
    context = {
        "wanted": wanted,
        "filtered": bool(wanted.dump()),
        "page": found,
        "rows": [
            (run, assistants.get(run.assistant_id), SOURCES[run.source], logged.get(run.id, {}))
            for run in found.rows
        ],
        "assistants": assistants.values(),
        "sources": SOURCES.items(),
        "statuses": _STATUSES,
        "case_name": cases.values_list("name", flat=True).first(),
        "busy": any(map(_is_being_played, found.rows)),
        "no_worker": any(run.status == "queued" for run in found.rows) and worker_warning(),
        "open_run": id_in(request, "run"),
    }
    return render(request, "runs/list.html", context)


def _is_being_played(run: Run) -> bool:
    return not run.finished_at and run.ending != "waiting"
