"""Keeps each case's `last_run_status`. Callers hold the workspace's lock.

The newest result on the stored draft decides, even if an older one ends later. Results from
before the case's last edit or reset do not count, and nor do cancelled ones.
"""

from collections.abc import Mapping, Sequence
from typing import Any
from uuid import UUID

from django.db.models import OuterRef, Subquery

from runs.models import Result
from testcases.models import TestCase, word_list
from workspaces.bulk import Row, chunks, update_rows

RECENT_RESULTS = 10
_SHOWN_AS = {"running": "running", "passed": "passed", "failed": "failed", "errored": "failed"}


def mark_running(
    workspace_id: UUID, results: Sequence[Row], spec_hash: str, read_at_id: UUID
) -> None:
    by_case = {result["test_case_id"]: result for result in results}
    unedited = TestCase.objects.by_id(workspace_id, by_case).filter(cleared_at_id__lt=read_at_id)
    rows = [
        _following(case_id, {**by_case[case_id], "status": "running", "spec_hash": spec_hash})
        for case_id in unedited.values_list("id", flat=True)
    ]
    update_rows(TestCase, workspace_id, rows)


def note_ended(workspace_id: UUID, results: Sequence[Row], tools: Mapping[UUID, set[str]]) -> None:
    """`tools` holds, by result, the tools that its runs called."""
    found = TestCase.objects.by_id(workspace_id, {result["test_case_id"] for result in results})
    cases: dict[UUID, Any] = {
        case["id"]: case
        for case in found.values("id", "last_result_id", "last_run_id", "last_run_status", "recent")
    }
    for result in results:
        if case := cases.get(result["test_case_id"]):
            called = sorted(tools.get(result["id"], ()))
            note = {"run": result["run_id"], "status": result["status"], "tools": called}
            case["recent"] = [*case["recent"], note][-RECENT_RESULTS:]
            case["tools_called"] = word_list(t for each in case["recent"] for t in each["tools"])
            if case["last_result_id"] == result["id"]:
                case["last_run_status"] = _SHOWN_AS[result["status"]]
                case["last_run_id"] = result["run_id"]
    update_rows(TestCase, workspace_id, list(cases.values()))


def recompute(workspace_id: UUID, case_ids: Sequence[UUID]) -> None:
    """After a cancel: go back to the newest result that still counts."""
    newest = (
        Result.objects.of(workspace_id)
        .filter(test_case=OuterRef("id"), standing=True, id__gt=OuterRef("cleared_at_id"))
        .filter(case_hash=OuterRef("hash"))
        .exclude(status="cancelled")
        .order_by("-id")
    )
    for some in chunks(case_ids):
        cases = TestCase.objects.by_id(workspace_id, some)
        deciding = dict(cases.values_list("id", Subquery(newest.values("id")[:1])))
        results = Result.objects.by_id(workspace_id, filter(None, deciding.values()))
        by_id = {row["id"]: row for row in results.values("id", "status", "run_id", "spec_hash")}
        rows = [_following(case, by_id.get(result)) for case, result in deciding.items()]
        update_rows(TestCase, workspace_id, rows)


def _following(case_id: UUID, result: Row | None) -> Row:
    return {
        "id": case_id,
        "last_run_status": _SHOWN_AS[result["status"]] if result else "idle",
        "last_result_id": result["id"] if result else None,
        "last_run_id": result["run_id"] if result else None,
        "last_spec_hash": result["spec_hash"] if result else "",
    }
