"""Runs the search that a list of runs has in its address. `runs/search.html` draws its fields."""

from typing import Any, get_args
from uuid import UUID

from dashboard.access import PageRequest
from dashboard.editing.forms import given
from dashboard.paging import Page, id_in
from engine.errors import Invalid
from engine.logs.run_log import Ending
from runs.models import Run
from runs.reading import RunFilter
from runs.search import RunSearch, search_runs

_PAGE_SIZE = 50
_TYPED = RunSearch.model_fields.keys() - RunFilter.model_fields.keys()


def searched(request: PageRequest, **fixed: str) -> dict[str, Any]:
    """Return `wanted`, its `page` of runs, and what the search's fields and notices show.

    The list follows each key press, so a half-typed time is a notice and not an error page.
    """
    typed = given(request.GET, RunSearch.model_fields) | fixed
    context: dict[str, Any] = {"typed": typed, "endings": get_args(Ending)}
    try:
        wanted = RunSearch.parse(typed)
    except Invalid as error:
        if not all(problem.field in _TYPED for problem in error.problems):
            raise
        wanted = RunSearch.parse({name: typed[name] for name in typed.keys() - _TYPED})
        return context | {"wanted": wanted, "page": Page([], None, None), "faults": error.problems}

    workspace_id = request.actor.workspace.id
    after, before = id_in(request, "after"), id_in(request, "before")
    found = search_runs(
        workspace_id, wanted, size=_PAGE_SIZE, cursor=before or after, oldest_first=bool(before)
    )
    # A cursor's own run belongs to the page that it came from, so the way back begins beside it.
    if before:
        page = Page(found.runs[::-1], found.cursor, _beside(before, 1))
    else:
        page = Page(found.runs, after and _beside(after, -1), found.cursor)
    if found.stopped_early and found.cursor:
        reached = Run.objects.by_id(workspace_id, [found.cursor]).first()
        context["stopped"] = {"at": reached and reached.created_at, "is_rising": bool(before)}
    return context | {"wanted": wanted, "page": page}


def _beside(run_id: UUID, step: int) -> UUID:
    return UUID(int=(run_id.int + step) % 2**128)
