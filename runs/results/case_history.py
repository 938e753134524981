"""Keeps each `CaseHistory` up to date as results end. Callers hold the workspace's lock."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import timedelta
from itertools import starmap
from typing import TypedDict
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from assistants.models import Assistant
from runs.models import CaseHistory
from runs.results.current import is_unproved
from runs.results.rows import ResultRow
from workspaces.db.bulk import Row, chunks, insert_rows, update_rows
from workspaces.ids import new_id

FLAKY_WITHIN = timedelta(days=30)

_KEYS_KEPT = 4


class Pool(TypedDict):
    """Counts a case's runs under one evidence key, as `CaseHistory.pools` stores them."""

    key: str
    run: UUID | str | None
    days: dict[str, Sequence[int]]


@dataclass(slots=True)
class _History:
    """Holds the columns of a `CaseHistory` that ended results change."""

    id: UUID
    case_name: str
    test_case_id: UUID | None = None
    last_result_id: UUID | None = None
    last_status: str = ""
    tokens_per_run: float | None = None
    cost_per_run: float | None = None
    pools: list[Pool] = field(default_factory=list)
    flaky: bool = False
    failures: dict[str, str] | None = None


_COLUMNS = tuple(each.name for each in fields(_History))


def _rows(histories: Mapping[str, _History]) -> list[Row]:
    return [{name: getattr(each, name) for name in _COLUMNS} for each in histories.values()]


def histories_of(assistant: Assistant) -> QuerySet[CaseHistory]:
    return CaseHistory.objects.of(assistant.workspace_id).filter(assistant=assistant)


def first_recent_day() -> str:
    return (timezone.now() - FLAKY_WITHIN).date().isoformat()


def newest_repeated(pools: Sequence[Pool], since: str) -> tuple[Pool, int, int] | None:
    """Return the newest pool with several runs since that day, and its passes and failures."""
    for pool in reversed(pools):
        recent = [counts for day, counts in pool["days"].items() if day >= since]
        passed, failed = (sum(counts[side] for counts in recent) for side in (0, 1))
        if passed + failed > 1:
            return pool, passed, failed
    return None


def note_ended(workspace_id: UUID, results: Sequence[ResultRow]) -> None:
    by_assistant = defaultdict(list)
    for result in sorted(results, key=lambda result: result.id):
        by_assistant[result.assistant_id].append(result)
    today, since = timezone.now().date().isoformat(), first_recent_day()
    for assistant_id, ended in by_assistant.items():
        for some in chunks(ended):
            stored, made = _stored(workspace_id, assistant_id, some), {}
            for result in some:
                name = result.case_name
                if name not in stored and name not in made:
                    made[name] = _History(new_id(), name)
                history = stored.get(name) or made[name]
                _note_usage(history, result)
                _note_runs(history, result, today, since)
                _note_verdict(history, result)
            update_rows(CaseHistory, workspace_id, _rows(stored))
            insert_rows(CaseHistory, workspace_id, _rows(made), assistant_id=assistant_id)


def _stored(
    workspace_id: UUID, assistant_id: UUID, results: Sequence[ResultRow]
) -> dict[str, _History]:
    """Read the histories by case name. A stored case that was renamed keeps its history."""
    ours, names = CaseHistory.objects.of(workspace_id), {each.case_name for each in results}
    named = ours.filter(assistant=assistant_id, case_name__in=names).values_list(*_COLUMNS)
    found = {row.case_name: row for row in starmap(_History, named)}
    unknown = {
        each.test_case_id: each.case_name
        for each in results
        if each.test_case_id and each.case_name not in found
    }
    for row in starmap(_History, ours.filter(test_case_id__in=unknown).values_list(*_COLUMNS)):
        if row.test_case_id and row.case_name not in names:
            name = unknown[row.test_case_id]
            found.setdefault(name, replace(row, case_name=name))
    return found


def _note_usage(history: _History, result: ResultRow) -> None:
    if result.status not in ("passed", "failed") or result.played_in:
        return
    runs = result.runs_ended
    if result.input_tokens is not None and result.output_tokens is not None:
        history.tokens_per_run = (result.input_tokens + result.output_tokens) / runs
    if result.cost is not None:
        history.cost_per_run = result.cost / runs


def _note_runs(history: _History, result: ResultRow, today: str, since: str) -> None:
    if result.purpose not in ("ordinary", "rerun") or not result.passed + result.failed:
        return
    if result.is_duplicate:
        return
    pools = {pool["key"]: pool for pool in history.pools}
    key = result.evidence_key
    pool = pools.pop(key, {"key": key, "run": None, "days": {}})
    passed, failed = pool["days"].get(today, (0, 0))
    pool["days"] = {day: counts for day, counts in pool["days"].items() if day >= since}
    pool["days"][today] = (passed + result.passed, failed + result.failed)
    if result.failed:
        pool["run"] = result.run_id
    ordered = [*pools.values(), pool]
    repeated = newest_repeated(ordered, since)
    older = [each for each in ordered[:-_KEYS_KEPT] if repeated and each is repeated[0]]
    history.pools = [*older, *ordered[-_KEYS_KEPT:]]
    history.flaky = bool(repeated and repeated[1] and repeated[2])


def _note_verdict(history: _History, result: ResultRow) -> None:
    if result.purpose != "ordinary":
        return
    status = result.status
    history.test_case_id = result.test_case_id
    if status != "cancelled" and result.id > (history.last_result_id or UUID(int=0)):
        history.last_result_id, history.last_status = result.id, status
    if not result.sets_last_status:
        return
    failures, result_id = history.failures or {}, str(result.id)
    wording = f"{result.test_case_id} {result.case_hash}"
    is_newest = result_id > failures.get(wording, "")
    if is_newest and status == "passed":
        if not is_unproved(status, result.trusted, result.short_of_repeats):
            failures.pop(wording, None)
    elif is_newest and (status != "cancelled" or result.failed):
        failures[wording] = result_id
    history.failures = failures or None
