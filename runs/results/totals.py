"""Adds runs up into results, and results into suite runs. Callers hold the workspace's lock."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from uuid import UUID

from django.utils import timezone

from engine.logs.run_log import RunLog
from engine.verdicts.check_counts import added, counts_of
from runs.models import Result, SuiteRun
from runs.models.results import LISTED_PURPOSES, PREVIEW, VARIANT
from runs.results import case_history, current, last_status
from runs.results.announcing import announce_suite_run
from runs.results.repeats import pass_k_of
from runs.results.rows import ResultRow
from workspaces.db.bulk import update_rows

logger = logging.getLogger(__name__)

_USAGE = ("input_tokens", "output_tokens", "cost")
_WRITTEN = (
    *("id", "status", "reason", "run_id", "passed", "failed", "errored"),
    *("checks", "total_ms", "finished_at", *_USAGE),
)


@dataclass(frozen=True)
class EndedRun:
    run_id: UUID
    result_id: UUID
    log: RunLog


def add_ended_runs(workspace_id: UUID, test_runs: Sequence[EndedRun]) -> None:
    found = Result.objects.by_id(workspace_id, {run.result_id for run in test_runs})
    results = {row.id: row for row in ResultRow.read(found)}
    suite_ids = {row.suite_run_id for row in results.values() if row.suite_run_id}
    suites = SuiteRun.objects.by_id(workspace_id, suite_ids).in_bulk()
    now, ended = timezone.now(), []
    tools: dict[UUID, set[str]] = defaultdict(set)

    for run in test_runs:
        result = results[run.result_id]
        suite = suites.get(result.suite_run_id) if result.suite_run_id else None
        # A cancelled run has no verdict, but what it used still counts.
        for totals in (result, suite) if suite else (result,):
            for name in _USAGE:
                used, total = getattr(run.log.usage, name), getattr(totals, name)
                setattr(totals, name, None if None in (used, total) else total + used)
        if suite and run.log.stand_in:
            suite.stand_in |= any(c.stand_in and c.provider for c in run.log.model_calls())
        if result.status != "running":
            continue
        if suite and result.purpose in LISTED_PURPOSES:
            checks = run.log.evaluations
            suite.out_of_bounds += any(c.warning and c.type == "baseline" for c in checks)
        tools[result.id].update(call.tool for call in run.log.tool_calls())
        _count(result, run)
        if result.status != "running":
            result.finished_at = now
            ended.append(result)
            if suite:
                suite.unfinished -= 1
                if result.purpose in LISTED_PURPOSES:
                    vars(suite)[result.status] += 1
                    suite.unproved += result.status == "passed" and not result.trusted

    rows = [{name: getattr(result, name) for name in _WRITTEN} for result in results.values()]
    update_rows(Result, workspace_id, rows)
    _note_ended(workspace_id, ended, tools)
    for suite in suites.values():
        save_progress(suite)


def cancel_results(workspace_id: UUID, result_ids: Sequence[UUID]) -> int:
    """End the results that are running, and return how many of them failed.

    Cancelling hides no failure: a case whose failed repeats have already decided it fails.
    """
    pending = Result.objects.by_id(workspace_id, result_ids).filter(status="running")
    results = ResultRow.read(pending)
    pending.update(status="cancelled", finished_at=timezone.now())
    for result in results:
        is_decided = result.purpose in LISTED_PURPOSES and _has_failed(result)
        result.status = "failed" if is_decided else "cancelled"
    failed = [result.id for result in results if result.status == "failed"]
    Result.objects.by_id(workspace_id, failed).update(status="failed")
    _note_ended(workspace_id, results, {})
    return len(failed)


def _note_ended(
    workspace_id: UUID, ended: Sequence[ResultRow], tools: Mapping[UUID, set[str]]
) -> None:
    last_status.note_ended(
        workspace_id, [result for result in ended if result.sets_last_status], tools
    )
    inline = [each for each in ended if each.purpose == "ordinary" and not each.test_case_id]
    last_status.note_inline(workspace_id, inline, tools)
    current.retire_older(workspace_id, ended)
    played = [each for each in ended if each.runs_ended and each.purpose not in (PREVIEW, VARIANT)]
    case_history.note_ended(workspace_id, played)


def _has_failed(result: ResultRow) -> bool:
    """Say whether the result would fail even if all its other repeats passed."""
    needed = ceil(result.repeats * result.min_pass_rate - 1e-9)
    return result.repeats - result.failed < needed


def _count(result: ResultRow, run: EndedRun) -> None:
    status = run.log.status
    if not result.failed and (status == "failed" or (status == "errored" and not result.errored)):
        result.run_id, result.reason = run.run_id, run.log.reason
    setattr(result, status, getattr(result, status) + 1)
    if status != "errored":
        result.checks = added(result.checks, counts_of(run.log))
    result.total_ms += run.log.timing.total_ms
    if result.runs_ended < result.repeats:
        return
    if _has_failed(result):
        result.status = "failed"
    elif result.errored:
        result.status = "errored"
    else:
        result.status, result.reason = "passed", ""


def save_progress(suite: SuiteRun) -> None:
    """Store new counts, and move the suite run on if that was its last result."""
    if suite.phase == "playing" and not suite.unfinished:
        if suite.cancelled:
            return conclude(suite, "cancelled")
        if suite.against_version is None and suite.schedule_id is None:
            status = "failed" if suite.failed else "errored" if suite.errored else "passed"
            return conclude(suite, status)
        suite.phase = "deciding" if suite.against_version else "confirming"
    return suite.save()


def conclude(suite: SuiteRun, status: str, reason: str = "") -> None:
    suite.status, suite.phase, suite.finished_at = status, "done", timezone.now()
    suite.reason = reason or suite.reason
    suite.pass_k = pass_k_of(suite)
    suite.save()
    announce_suite_run(suite)
    fields = {"workspace": suite.workspace_id, "suite_run": suite.id, "status": status}
    logger.info("A suite run ended.", extra={"fields": fields | {"cases": suite.total}})
