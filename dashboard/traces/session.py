"""Shows the traces of one session as a conversation, which can be read but not continued."""

from uuid import UUID

from django.http import HttpResponseBase
from django.shortcuts import render

from dashboard.access import PageRequest, page
from dashboard.paging import id_in
from engine import limits
from runs.models import Run
from runs.production.reading import find_conversation, turns_of
from traces.models import Trace
from workspaces.db.bulk import chunks


@page(get="read", of=Trace)
def session(request: PageRequest, id: UUID) -> HttpResponseBase:
    trace = Trace.objects.find(request.actor.workspace, "assistant", id=id)
    turns = turns_of(find_conversation(request.actor, trace.conversation_id))
    runs = {
        run.id: run
        for some in chunks([turn.run for turn in turns])
        for run in Run.objects.by_id(trace.workspace_id, some).only("status", "reason")
    }
    request.assistant = trace.assistant
    context = {
        "trace": trace,
        "turns": [(turn, runs.get(turn.run)) for turn in turns],
        "open_run": id_in(request, "run"),
        "is_cut": len(turns) == limits.SESSION_TURNS,
        "tab": "Traces",
    }
    return render(request, "traces/session.html", context)
