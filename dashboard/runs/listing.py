"""Lists all runs, from tests, the bench and production."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import render

from assistants.models import Assistant
from dashboard.access import PageRequest, page
from dashboard.paging import id_in
from dashboard.runs.searching import searched
from runs.models import Exchange, Run
from runs.queue.presence import worker_warning
from runs.reading import inline_suite_runs, summaries
from testcases.models import TestCase

SOURCES = {"test": "Test", "bench": "Bench", "api": "Production", "trace": "Trace"}
_TITLE_LENGTH = 300
_STATUSES = ("passed", "failed", "errored", "unchecked", "running", "queued", "cancelled")


@page(get="read")
def all_runs(request: PageRequest) -> HttpResponse:
    workspace_id = request.actor.workspace.id
    search = searched(request)
    wanted, found = search["wanted"], search["page"]
    assistants = Assistant.objects.of(workspace_id).order_by("name").in_bulk()
    cases = TestCase.objects.by_id(
        workspace_id, filter(None, [wanted.history_of or wanted.test_case])
    )
    context = search | {
        "filtered": bool(wanted.dump()),
        "rows": _rows(workspace_id, found.rows, assistants),
        "assistants": assistants.values(),
        "sources": SOURCES.items(),
        "statuses": _STATUSES,
        "case_name": cases.values_list("name", flat=True).first(),
        "busy": any(map(_is_being_played, found.rows)),
        "delay": any(run.status == "queued" for run in found.rows) and worker_warning(),
        "open_run": id_in(request, "run"),
    }
    return render(request, "runs/list.html", context)


def _rows(
    workspace_id: UUID, runs: list[Run], assistants: dict[UUID, Assistant]
) -> list[dict[str, Any]]:
    """Build the rows. A turn has no case name, so its own message is its title."""
    ids = [run.id for run in runs]
    logged = summaries(workspace_id, ids)
    turns = Exchange.objects.by_id(workspace_id, ids)
    messages = {turn_id: _text(parts) for turn_id, parts in turns.values_list("id", "content")}
    inline = inline_suite_runs(workspace_id, runs)
    return [
        {
            "run": run,
            "title": run.case_name or messages.get(run.id) or f"{SOURCES[run.source]} turn",
            "assistant": assistants.get(run.assistant_id),
            "source": SOURCES[run.source],
            "inline": run.suite_run_id in inline,
            "summary": logged.get(run.id, {}),
        }
        for run in runs
    ]


def _text(parts: list[dict[str, Any]] | None) -> str:
    return " ".join(part.get("text", "")[:_TITLE_LENGTH] for part in parts or ()).strip()


def _is_being_played(run: Run) -> bool:
    return not run.finished_at and run.ending != "waiting"
