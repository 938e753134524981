"""Keeps each case's `last_run_status`. Callers hold the workspace's lock.

The newest result on the stored draft decides, even if an older one ends later. Results from
before the case's last edit or reset do not count, and nor do cancelled ones or unproved passes.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import OuterRef, Q, Subquery

from runs.models import Result
from runs.results.current import is_unproved
from runs.results.evidence import GRADING_RULES
from runs.results.rows import ResultRow
from testcases.models import TestCase, word_list
from workspaces.db.bulk import Row, chunks, update_rows

RECENT_RESULTS = 10
_SHOWN_AS = {"running": "running", "passed": "passed", "failed": "failed", "errored": "failed"}
_NOTED = (
    *("id", "last_result_id", "last_run_id", "last_run_status", "last_failed", "unproved"),
    *("recent", "tools_called"),
)


class NewResult(NamedTuple):
    """Identifies a result that has just been queued."""

    id: UUID
    run_id: UUID
    test_case_id: UUID | None
    case_hash: str


class _LastResult(NamedTuple):
    """Holds what a case shows of the result that decides its status."""

    id: UUID
    status: str
    run_id: UUID
    spec_hash: str


def mark_running(workspace_id: UUID, results: Sequence[NewResult], spec_hash: str) -> None:
    """Show the cases as running. One that was edited since it was queued stays as it is."""
    by_case = {result.test_case_id: result for result in results if result.test_case_id}
    rows = []
    for case_id, now in TestCase.objects.by_id(workspace_id, by_case).values_list("id", "hash"):
        if now == (new := by_case[case_id]).case_hash:
            last = _LastResult(new.id, "running", new.run_id, spec_hash)
            rows.append({**_following(case_id, last), "unproved": False})
    update_rows(TestCase, workspace_id, rows)


def note_ended(
    workspace_id: UUID, results: Sequence[ResultRow], tools: Mapping[UUID, set[str]]
) -> None:
    """Update the cases of results that ended. `tools` maps a result to the tools that it called."""
    found = TestCase.objects.by_id(
        workspace_id, {r.test_case_id for r in results if r.test_case_id}
    )
    cases: dict[UUID | None, Any] = {case["id"]: case for case in found.values(*_NOTED)}
    changed, void = {}, []
    for result in results:
        if not (case := cases.get(result.test_case_id)):
            continue
        status, is_newest = _status_of(result), case["last_result_id"] == result.id
        _add_to_recent(case, result, tools)
        if status != "cancelled":
            changed[case["id"]] = case
        if is_newest and status in _SHOWN_AS:
            case["last_run_status"], case["last_run_id"] = _SHOWN_AS[status], result.run_id
            case["last_failed"] = status != "passed"
        elif is_newest:
            case["unproved"] = status == "unproved"
            void.append(case["id"])
    update_rows(TestCase, workspace_id, list(changed.values()))
    _recompute(workspace_id, void)


def note_inline(
    workspace_id: UUID, results: Sequence[ResultRow], tools: Mapping[UUID, set[str]]
) -> None:
    """Add suite files' results to the history of the active cases of the same names.

    Their `last_run_status` stays, since a file's case or Spec may differ from the stored one.
    """
    by_assistant = defaultdict(list)
    for result in results:
        by_assistant[result.assistant_id].append(result)
    for assistant_id, ended in by_assistant.items():
        for some in chunks(ended):
            found = TestCase.objects.of(workspace_id).filter(
                assistant=assistant_id, archived=False, name__in={each.case_name for each in some}
            )
            columns = ("id", "name", "recent", "tools_called")
            cases: dict[str, Any] = {case["name"]: case for case in found.values(*columns)}
            for result in some:
                if case := cases.get(result.case_name):
                    _add_to_recent(case, result, tools, inline=True)
            written = ("id", "recent", "tools_called")
            rows = [{name: case[name] for name in written} for case in cases.values()]
            update_rows(TestCase, workspace_id, rows)


def _status_of(result: ResultRow) -> str:
    unproved = is_unproved(result.status, result.trusted, result.short_of_repeats)
    return "unproved" if unproved else result.status


def _add_to_recent(
    case: dict[str, Any], result: ResultRow, tools: Mapping[UUID, set[str]], **marks: bool
) -> None:
    if result.status == "cancelled" or result.is_duplicate:
        return
    called = sorted(tools.get(result.id, ()))
    note = {"run": result.run_id, "status": _status_of(result), "tools": called, **marks}
    case["recent"] = [*case["recent"], note][-RECENT_RESULTS:]
    case["tools_called"] = word_list(t for each in case["recent"] for t in each["tools"])


def _recompute(workspace_id: UUID, case_ids: Sequence[UUID]) -> None:
    """Set each case's status from its newest result that still counts."""
    newest = (
        Result.objects.of(workspace_id)
        .filter(test_case=OuterRef("id"), sets_last_status=True, id__gt=OuterRef("cleared_at_id"))
        .filter(case_hash=OuterRef("hash"), grading_rules=GRADING_RULES)
        .exclude(status="cancelled")
        .exclude(Q(trusted=False) | Q(short_of_repeats=True), status="passed")
        .order_by("-id")
    )
    for some in chunks(case_ids):
        cases = TestCase.objects.by_id(workspace_id, some)
        deciding = dict(cases.values_list("id", Subquery(newest.values("id")[:1])))
        results = Result.objects.by_id(workspace_id, filter(None, deciding.values()))
        found = results.values_list(*_LastResult._fields)
        by_id = {row.id: row for row in map(_LastResult._make, found)}
        rows = [_following(case, by_id.get(result)) for case, result in deciding.items()]
        update_rows(TestCase, workspace_id, rows)


def _following(case_id: UUID, result: _LastResult | None) -> Row:
    return {
        "id": case_id,
        "last_run_status": _SHOWN_AS[result.status] if result else "idle",
        "last_result_id": result.id if result else None,
        "last_run_id": result.run_id if result else None,
        "last_spec_hash": result.spec_hash if result else "",
    }
