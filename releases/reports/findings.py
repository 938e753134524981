"""Gathers what a report says of each case."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal
from uuid import UUID

from engine.wording import clip
from releases.against.verdict import CaseVerdict, verdict_of
from runs.models import SuiteRun
from runs.reading import results_of, summaries
from workspaces.db.bulk import chunks

# `excused` is a failure that `against` does not hold against the candidate.
Category = Literal["failed", "errored", "excused", "passed"]

_COLUMNS = ("case_name", "status", "reason", "run_id", "repeats", "passed", "total_ms")
_UNENDED = {"running": "It has not ended yet.", "cancelled": "It was cancelled."}
_REPLY_LENGTH = 2000


@dataclass(slots=True)
class ReportedCase:
    name: str
    category: Category
    label: str
    """This is the case's status, or what `against` made of it."""
    run: UUID
    total_ms: int
    said: list[str] = field(default_factory=list)
    """These sentences say what happened, with the main cause first."""
    reply: str | None = None


def findings_of(suite: SuiteRun) -> Iterator[ReportedCase]:
    """Yield a finding for each case in order. One without a verdict is `errored`, never a pass."""
    verdict = verdict_of(suite)
    examined = {case.name: case for case in verdict.cases} if verdict else {}
    diagnosed = {case["name"]: case for case in (suite.diagnosis or {}).get("cases", [])}
    for rows in chunks(list(results_of(suite).values_list(*_COLUMNS, named=True))):
        logged = summaries(suite.workspace_id, [r.run_id for r in rows if r.status != "passed"])
        for row in rows:
            found = _finding(row, logged.get(row.run_id, {}), examined.get(row.case_name))
            if row.status == "failed" and (case := diagnosed.get(row.case_name)):
                _add_diagnosis(found, case)
            yield found


def _add_diagnosis(found: ReportedCase, case: dict[str, Any]) -> None:
    found.label = case["outcome"].replace("_", " ")
    found.said.append(case["reason"])
    if not case["alerts"]:
        found.category = "excused"
    elif case["outcome"] == "undecided":
        found.category = "errored"


def _finding(row: Any, summary: dict[str, Any], examined: CaseVerdict | None) -> ReportedCase:
    category: Category = row.status if row.status in ("passed", "failed") else "errored"
    found = ReportedCase(row.case_name, category, row.status, row.run_id, row.total_ms)
    if reason := _UNENDED.get(row.status, row.reason):
        found.said.append(reason)
    if examined:
        found.label, found.category = _judged(examined)
        found.said.insert(0 if examined.checks else len(found.said), examined.reason)
    elif row.repeats > 1:
        found.said.append(f"{row.passed} of {row.repeats} repeats passed.")
    found.said += [
        f"{each['name']}: {each['what_happened']}"
        for each in summary.get("evaluations", ())
        if each["outcome"] != "passed" and each["what_happened"] not in row.reason
    ]
    found.reply = summary.get("output") and clip(summary["output"], _REPLY_LENGTH)
    return found


def _judged(case: CaseVerdict) -> tuple[str, Category]:
    if not case.blocks:
        return case.verdict.replace("_", " "), "excused"
    if case.verdict == "undecided":
        return "undecided", "errored"
    return "regressed" if case.verdict == "regressed" else "never passed", "failed"
