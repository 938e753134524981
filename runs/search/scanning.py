"""Finds a page of the runs that match a search.

The database narrows runs down by their columns, and their logs are then read in order. So storing a
run pays for no index, and a search finds exactly the logs that are kept. A request reads for a
limited time, and then says where the next one should go on.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from time import monotonic
from typing import Any
from uuid import UUID

from django.db.models import OuterRef, QuerySet, Subquery

from engine import limits
from runs.models import Run, Transcript
from runs.reading import filtered_runs
from runs.search.matching import calls, fails, says, searchable
from runs.search.requests import RunSearch

_IN_ONE_QUERY = 500
_IN_MEMORY = 20


@dataclass(frozen=True)
class Found:
    runs: list[Run]
    cursor: UUID | None
    """The search goes on after this id. It is None once every run has been looked at."""
    stopped_early: bool = False
    """The time ran out before the page was full, so runs beyond `cursor` may match too."""


def search_runs(
    workspace_id: UUID,
    wanted: RunSearch,
    *,
    size: int,
    cursor: UUID | None = None,
    oldest_first: bool = False,
    only_tests: bool = False,
) -> Found:
    runs = _by_columns(workspace_id, wanted).order_by("id" if oldest_first else "-id")
    if only_tests:
        runs = runs.filter(source="test")
    if not wanted.reads_logs:
        rows = list(_beyond(runs, cursor)[: size + 1])
        return Found(rows[:size], rows[size - 1].id if len(rows) > size else None)

    deadline = monotonic() + limits.SEARCH_SECONDS
    ids: list[UUID] = []
    last, stopped_early = None, False
    for run_id, is_match in _examined(runs, wanted, cursor):
        if is_match and len(ids) == size:
            break
        if last and monotonic() > deadline:
            stopped_early = len(ids) < size
            break
        last = run_id
        if is_match:
            ids.append(run_id)
    else:
        last = None
    found = Run.objects.by_id(workspace_id, ids).order_by(*runs.query.order_by)
    return Found(list(found), last, stopped_early)


def _by_columns(workspace_id: UUID, wanted: RunSearch) -> QuerySet[Run]:
    runs = filtered_runs(workspace_id, wanted)
    if wanted.ending:
        runs = runs.filter(ending=wanted.ending)
    if since := wanted.period("since"):
        runs = runs.filter(created_at__gte=since.start)
    if until := wanted.period("until"):
        runs = runs.filter(created_at__lt=until.end)
    return runs


def _beyond(runs: QuerySet[Run], cursor: UUID | None) -> QuerySet[Run]:
    if cursor is None:
        return runs
    return runs.filter(**{"id__gt" if runs.query.order_by == ("id",) else "id__lt": cursor})


def _examined(
    runs: QuerySet[Run], wanted: RunSearch, cursor: UUID | None
) -> Iterator[tuple[UUID, bool]]:
    """Yield each run's id, and whether its log matches."""
    phrase = searchable(wanted.text or "")
    # A test's evaluations outlast its log in the summary, which is also much smaller.
    column = "log" if wanted.text or wanted.tool else "summary"
    stored = Subquery(Transcript.everywhere.filter(id=OuterRef("id")).values(column))
    count = _IN_ONE_QUERY
    while count == _IN_ONE_QUERY:
        rows = _beyond(runs, cursor).values_list("id", stored)[:_IN_ONE_QUERY]
        count = 0
        for run_id, log in rows.iterator(_IN_MEMORY):
            cursor, count = run_id, count + 1
            yield run_id, bool(log) and _matches(log, wanted, phrase)


def _matches(log: dict[str, Any], wanted: RunSearch, phrase: str) -> bool:
    return (
        (not wanted.failed_evaluation or fails(log, wanted.failed_evaluation))
        and (not wanted.tool or calls(log, wanted.tool))
        and (not wanted.text or says(log, phrase))
    )
