"""Tries a case's unsaved checks on its recent conversations.

A preview goes through the queue like any run, so it is paid for and limited in the same way. It is
no evidence at the gate, and no part of the case's history.
"""

from dataclasses import replace
from uuid import UUID

from assistants.drafts import editing
from assistants.versions import target_of
from engine.schema.case import Case
from runs.models import Run
from runs.models.results import PREVIEW
from runs.queue.enqueue import Entry, Queue
from runs.regrading.sources import Source, StoredRun, whole_runs, with_logs
from testcases.models import TestCase
from testcases.snapshots import check_cases, store_snapshots

RUNS_TRIED = 5
_RUNS_READ = 100


def start_preview(stored: TestCase, edited: Case) -> list[UUID]:
    """Queue a grading of each recent conversation, newest first, and return the new runs' ids."""
    assistant, workspace_id = stored.assistant, stored.workspace_id
    check_cases(workspace_id, [edited])
    if not (sources := _recent_conversations(stored)):
        return []
    with editing(assistant):
        entry = Entry(edited, edited.hash, store_snapshots(workspace_id, [edited])[edited.hash])
        queue = Queue(assistant, target_of(assistant, "draft"), purpose=PREVIEW)
        prepared = queue.prepare([replace(entry, source=source) for source in sources])
        queue.write(prepared)
    return [result.run_id for result in prepared.results]


def _recent_conversations(stored: TestCase) -> list[Source]:
    """List the newest whole conversations, each once and as it was last graded."""
    runs = Run.objects.of(stored.workspace_id).filter(test_case=stored, purpose="ordinary")
    columns = ("id", "regraded_from", "result_id", "result__played_in")
    rows = list(whole_runs(runs).order_by("-id").values_list(*columns)[:_RUNS_READ])
    logged = with_logs(stored.workspace_id, [row[0] for row in rows])
    sources: dict[UUID, Source] = {}
    for run_id, regraded_from, result_id, played_in in rows:
        if run_id in logged:
            run = StoredRun(run_id, regraded_from or run_id)
            sources.setdefault(run.played, Source(played_in or result_id, [run]))
    return [sources[played] for played in sorted(sources, reverse=True)[:RUNS_TRIED]]
