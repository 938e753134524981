"""Keeps each `CaseHistory` up to date as results end. Callers hold the workspace's lock."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from assistants.models import Assistant
from runs.models import CaseHistory
from runs.results.current import is_unproved
from workspaces.db.bulk import Row, chunks, insert_rows, update_rows
from workspaces.ids import new_id

FLAKY_WITHIN = timedelta(days=30)

_KEYS_KEPT = 4
_COLUMNS = (
    *("id", "case_name", "test_case_id", "last_result_id", "last_status"),
    *("tokens_per_run", "cost_per_run", "pools", "flaky", "failures"),
)


def histories_of(assistant: Assistant) -> QuerySet[CaseHistory]:
    return CaseHistory.objects.of(assistant.workspace_id).filter(assistant=assistant)


def first_recent_day() -> str:
    return (timezone.now() - FLAKY_WITHIN).date().isoformat()


def newest_repeated(pools: Sequence[Row], since: str) -> tuple[Row, int, int] | None:
    """The newest pool with more than one run from that day on, and its passes and failures."""
    for pool in reversed(pools):
        recent = [counts for day, counts in pool["days"].items() if day >= since]
        passed, failed = (sum(counts[side] for counts in recent) for side in (0, 1))
        if passed + failed > 1:
            return pool, passed, failed
    return None


def note_ended(workspace_id: UUID, results: Sequence[Row]) -> None:
    by_assistant = defaultdict(list)
    for result in sorted(results, key=lambda result: result["id"]):
        by_assistant[result["assistant_id"]].append(result)
    today, since = timezone.now().date().isoformat(), first_recent_day()
    for assistant_id, ended in by_assistant.items():
        for some in chunks(ended):
            stored, made = _stored(workspace_id, assistant_id, some), {}
            for result in some:
                name = result["case_name"]
                if name not in stored and name not in made:
                    made[name] = dict.fromkeys(_COLUMNS) | {"id": new_id(), "case_name": name}
                    made[name] |= {"last_status": "", "pools": [], "flaky": False}
                history = stored.get(name) or made[name]
                _note_usage(history, result)
                _note_runs(history, result, today, since)
                _note_verdict(history, result)
            update_rows(CaseHistory, workspace_id, list(stored.values()))
            insert_rows(CaseHistory, workspace_id, list(made.values()), assistant_id=assistant_id)


def _stored(workspace_id: UUID, assistant_id: UUID, results: Sequence[Row]) -> dict[str, Any]:
    """By name. A stored case that was renamed takes its history along."""
    ours, names = CaseHistory.objects.of(workspace_id), {each["case_name"] for each in results}
    named = ours.filter(assistant=assistant_id, case_name__in=names).values(*_COLUMNS)
    found: dict[str, Any] = {row["case_name"]: row for row in named}
    unknown = {
        each["test_case_id"]: each["case_name"]
        for each in results
        if each["test_case_id"] and each["case_name"] not in found
    }
    for row in ours.filter(test_case_id__in=unknown).values(*_COLUMNS):
        if row["case_name"] not in names:
            name = unknown[row["test_case_id"]]
            found.setdefault(name, {**row, "case_name": name})
    return found


def _note_usage(history: dict[str, Any], result: Row) -> None:
    if result["status"] not in ("passed", "failed"):
        return
    runs = result["passed"] + result["failed"] + result["errored"]
    if result["input_tokens"] is not None and result["output_tokens"] is not None:
        history["tokens_per_run"] = (result["input_tokens"] + result["output_tokens"]) / runs
    if result["cost"] is not None:
        history["cost_per_run"] = result["cost"] / runs


def _note_runs(history: dict[str, Any], result: Row, today: str, since: str) -> None:
    if result["purpose"] not in ("ordinary", "rerun") or not result["passed"] + result["failed"]:
        return
    pools = {pool["key"]: pool for pool in history["pools"]}
    key = result["evidence_key"]
    pool = pools.pop(key, {"key": key, "run": None, "days": {}})
    passed, failed = pool["days"].get(today, (0, 0))
    pool["days"] = {day: counts for day, counts in pool["days"].items() if day >= since}
    pool["days"][today] = (passed + result["passed"], failed + result["failed"])
    if result["failed"]:
        pool["run"] = result["run_id"]
    ordered = [*pools.values(), pool]
    repeated = newest_repeated(ordered, since)
    older = [each for each in ordered[:-_KEYS_KEPT] if repeated and each is repeated[0]]
    history["pools"] = [*older, *ordered[-_KEYS_KEPT:]]
    history["flaky"] = bool(repeated and repeated[1] and repeated[2])


def _note_verdict(history: dict[str, Any], result: Row) -> None:
    if result["purpose"] != "ordinary":
        return
    status = result["status"]
    history["test_case_id"] = result["test_case_id"]
    if status != "cancelled" and result["id"] > (history["last_result_id"] or UUID(int=0)):
        history["last_result_id"], history["last_status"] = result["id"], status
    if not result["sets_last_status"]:
        return
    failures, result_id = history["failures"] or {}, str(result["id"])
    wording = f"{result['test_case_id']} {result['case_hash']}"
    is_newest = result_id > failures.get(wording, "")
    if is_newest and status == "passed":
        if not is_unproved(status, result["trusted"], result["short_of_repeats"]):
            failures.pop(wording, None)
    elif is_newest and (status != "cancelled" or result["failed"]):
        failures[wording] = result_id
    history["failures"] = failures or None
