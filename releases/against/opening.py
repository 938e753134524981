"""Chooses the cases that a suite run examines, and opens a trial for each.

The choice reads the whole suite, so it is made outside the workspace's lock, and the trials are
written in steps. Any worker can finish what another began.
"""

from collections.abc import Iterator, Sequence
from typing import Any
from uuid import UUID

from releases.against.sides import Sides
from releases.against.stored_runs import stored_runs
from releases.against.trials import REFERENCE, RERUN, trial_states, trials_by_key, trials_of
from releases.models import Trial
from runs.models import Result, SuiteRun
from runs.results.current import current_by_key, current_results
from runs.results.ordering import ordered_ids
from workspaces.db.bulk import chunks, insert_rows
from workspaces.db.locks import ROWS_PER_STEP, Steps


def open_trials(suite: SuiteRun) -> None:
    """Opens the trials that are missing, unless examining has begun. It may raise Busy."""
    workspace_id = suite.workspace_id
    results = Result.objects.of(workspace_id).filter(suite_run=suite)
    extra = results.filter(purpose__in=[RERUN, REFERENCE])
    if trials_of(suite).exclude(outcome="").exists() or extra.exists():
        return
    sides, steps = Sides(suite), Steps(workspace_id, wait=False)
    earlier = trials_by_key(suite.assistant, suite.spec_hash, sides.version.hash)
    earlier = {
        key: others
        for key, trials in earlier.items()
        if (others := [trial for trial in trials if trial.suite_run_id != suite.id])
    }
    rows, excusable = _missing_trials(suite, sides, earlier)

    needless = [trial.id for trials in earlier.values() for trial in _needless(trials)]
    for ids in chunks(needless, ROWS_PER_STEP):
        with steps.locked():
            Trial.objects.by_id(workspace_id, ids).update(superseded=True)
    shared = {"spec_hash": suite.spec_hash, "against_hash": sides.version.hash}
    for some in chunks(rows, ROWS_PER_STEP):
        stored = stored_runs(suite, sides, excusable & {row["result_id"] for row in some})
        with steps.locked(), ordered_ids(workspace_id) as next_id:
            if not SuiteRun.objects.by_id(workspace_id, [suite.id]).filter(phase="deciding"):
                return
            # Another worker may have opened some of these since they were chosen.
            opened = trials_of(suite).filter(result__in=[row["result_id"] for row in some])
            done = set(opened.values_list("result_id", flat=True))
            new = [
                row | {"id": next_id(), "stored": stored.get(row["result_id"], {})}
                for row in some
                if row["result_id"] not in done
            ]
            insert_rows(
                Trial, workspace_id, new, assistant=suite.assistant, suite_run=suite, **shared
            )


def _missing_trials(
    suite: SuiteRun, sides: Sides, earlier: dict[str, list[Trial]]
) -> tuple[list[dict[str, Any]], set[UUID]]:
    """A case needs a trial if it failed: now, or earlier on the same content and never excused.

    Without the second kind, a regression could be asked about until it passed once by luck.

    Also return the results that stored runs may excuse. An earlier doubt takes fresh runs.
    """
    on_this_spec = current_results(suite.workspace_id, suite.assistant_id, suite.spec_hash)
    failed = current_by_key(on_this_spec.filter(failed__gt=0).exclude(status="passed"))
    unsettled = {key for key in failed if key not in earlier or not earlier[key][-1].is_settled}
    blocked = {key for key, trials in earlier.items() if any(t.blocks_gate for t in trials)}
    suspect = unsettled | blocked
    carried = _carried([earlier[key][-1] for key in unsettled if key in earlier])
    opened = set(trials_of(suite).values_list("result_id", flat=True))

    own = Result.objects.of(suite.workspace_id).filter(suite_run=suite, purpose="ordinary")
    columns = ("id", "case_name", "case_hash", "evidence_key", "status", "trusted")
    results = [
        result
        for result in own.order_by("id").values_list(*columns, named=True)
        if result.id not in opened
        and (
            result.status == "failed"
            or (result.status == "passed" and result.evidence_key in suspect)
        )
    ]
    doubted = blocked | (unsettled & earlier.keys())
    excusable = {r.id for r in results if r.status == "failed" and r.evidence_key not in doubted}
    rows = [
        {
            "result_id": result.id,
            "case_name": result.case_name,
            "evidence_key": result.evidence_key,
            "trusted": result.trusted,
            "is_new": sides.is_new(result.case_hash),
            **carried.get(result.evidence_key, {"carried": [], "carried_checks": []}),
        }
        for result in results
    ]
    return rows, excusable


def _needless(trials: Sequence[Trial]) -> Iterator[Trial]:
    """Yield the trials that ended as an earlier one did. The newest trial is never yielded."""
    seen = set()
    for trial in trials[:-1]:
        if trial.outcome and (trial.outcome, trial.cut_short) in seen:
            yield trial
        seen.add((trial.outcome, trial.cut_short))


def _carried(unsettled: Sequence[Trial]) -> dict[str, dict[str, Any]]:
    """Return the counts of trials that were cut short, so that cancelling one loses no evidence.

    Runs on a model that had gone bad say nothing of the two sides once it is well again.
    """
    if not unsettled:
        return {}
    wanted = {trial.id for trial in unsettled if not trial.decayed}
    suites = SuiteRun.objects.by_id(unsettled[0].workspace_id, {t.suite_run_id for t in unsettled})
    return {
        each.trial.evidence_key: {
            "carried": [each.candidate.tally[:2], each.reference.tally[:2]],
            "carried_checks": [each.candidate.checks, each.reference.checks],
        }
        for suite in suites.exclude(status="running")
        for each in trial_states(suite)
        if each.trial.id in wanted and each.trial.trusted
    }
