"""Stores what runs found. A log is written only by whoever still holds the run's claim."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self
from uuid import UUID

import orjson
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from engine.logs.paths import path_of
from engine.logs.run_log import Ending, RunLog
from engine.logs.stored_log import earlier_messages, judged_turns, pack
from engine.messages import StoredMessage
from engine.money import to_usd
from engine.verdicts.coverage import agent_tools, parts_reached
from runs import counters
from runs.histories import SHORTEST_SHARED, store_history
from runs.models import Lane, Run, SuiteRun, Transcript
from runs.results.totals import EndedRun, add_ended_runs
from runs.results.warnings import add_warnings
from workspaces import wallet
from workspaces.db.bulk import Row, insert_rows, update_rows

logger = logging.getLogger(__name__)

_REASON_LENGTH = 2000
_NOT_IN_SUMMARY: Any = {
    "turns": True,
    "sandbox": True,
    "play": True,
    "evaluations": {"__all__": {"steps"}},
}


class HeldRun(NamedTuple):
    """Holds the columns of a run that are needed to store its log or to queue it again."""

    id: UUID
    assistant_id: UUID
    suite_run_id: UUID | None = None
    result_id: UUID | None = None
    """A production or bench turn has no result."""
    status: str = "running"
    claim_token: UUID | None = None
    reserved: int = 0
    charged: int = 0
    losses: int = 0

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls._make(getattr(run, name) for name in cls._fields)

    @classmethod
    def read(cls, runs: QuerySet[Run]) -> list[Self]:
        return list(map(cls._make, runs.values_list(*cls._fields)))


@dataclass(frozen=True)
class FinishedRun:
    run_id: UUID
    token: UUID
    log: RunLog


def still_held(workspace_id: UUID, finished: Sequence[FinishedRun]) -> list[tuple[HeldRun, RunLog]]:
    """Return the runs whose claim still holds, with their logs. Deleted runs are charged here."""
    found = HeldRun.read(Run.objects.by_id(workspace_id, [each.run_id for each in finished]))
    runs = {(run.id, run.claim_token): run for run in found}
    stored = {run_id for run_id, _ in runs}
    if deleted := [each for each in finished if each.run_id not in stored]:
        charge_deleted(workspace_id, {each.run_id: each.log.usage.known_cost for each in deleted})
    return [(run, each.log) for each in finished if (run := runs.get((each.run_id, each.token)))]


def charge_deleted(workspace_id: UUID, costs: Mapping[UUID, int]) -> None:
    """Charge for deleted runs, so that deleting a running assistant makes no call free."""
    if wallet.wallet_of(workspace_id):
        wallet.settle(workspace_id, released=0, charges=costs)


def errored_log(reason: str, ending: Ending = "error") -> RunLog:
    return RunLog(status="errored", ending=ending, reason=reason)


def store_logs(
    workspace_id: UUID,
    ended: Sequence[tuple[HeldRun, RunLog]],
    *,
    noted: bool = True,
    are_traces: bool = False,
) -> None:
    """Write the runs, their logs, the ledger and every total together. The caller holds the lock.

    `noted` is false if no turn among them can have an earlier log to replace.
    """
    now = timezone.now()
    runs, transcripts, test_runs, charges = [], [], [], {}
    for run, played in ended:
        log, transcript = _storable(workspace_id, run, played)
        # A test that was handed back starts afresh; a paused turn's log goes on growing.
        charged = played.usage.known_cost + (run.charged if run.result_id else 0)
        if run.reserved:
            charges[run.id] = max(0, charged - run.charged)
        transcripts.append(transcript)
        runs.append(
            {
                "id": run.id,
                "status": log.status,
                "reason": log.reason,
                "ending": log.ending,
                "input_tokens": log.usage.input_tokens,
                "output_tokens": log.usage.output_tokens,
                "cost": log.usage.cost,
                "total_ms": log.timing.total_ms,
                "first_token_ms": log.timing.first_token_ms,
                "finished_at": None if log.status == "running" else now,
                "charged": charged,
                "reserved": 0,
                **dict.fromkeys(("lane_id", "claim_token", "lease_until")),
            }
        )
        if run.result_id:
            test_runs.append(EndedRun(run.id, run.result_id, log))
    update_rows(Run, workspace_id, runs)
    turns = [run.id for run, _ in ended if not run.result_id]
    if turns and noted:
        Transcript.objects.by_id(workspace_id, turns).delete()
    insert_rows(Transcript, workspace_id, transcripts)
    wallet.settle(workspace_id, released=sum(run.reserved for run, _ in ended), charges=charges)
    if any(log.error_code == "wallet_empty" for _, log in ended):
        # The run had the whole balance as its budget, and that was too little for a call.
        wallet.note_ran_out(workspace_id, if_below=wallet.DEFAULT_RUN_BUDGET)
    outcomes = Counter(
        "unchecked" if are_traces and log.checks_nothing else row["status"]
        for row, (_, log) in zip(runs, ended, strict=True)
    )
    for status, runs_ended in outcomes.items():
        if status not in ("running", "cancelled"):
            transaction.on_commit(partial(counters.count, "runs", str(status), runs_ended))
    if test_runs:
        add_warnings(workspace_id, test_runs)
        add_ended_runs(workspace_id, test_runs)
        _stop_runs_on_refusing_providers(workspace_id, ended)


def note_log(workspace_id: UUID, assistant_id: UUID, run_id: UUID, log: RunLog) -> None:
    """Store the log so far of a turn that goes on. The caller holds the lock."""
    run = HeldRun(run_id, assistant_id)
    Transcript.objects.by_id(workspace_id, [run_id]).delete()
    insert_rows(Transcript, workspace_id, [_storable(workspace_id, run, log)[1]])


def _storable(workspace_id: UUID, run: HeldRun, played: RunLog) -> tuple[RunLog, Row]:
    """Return the log and its transcript's row. A log that cannot be stored becomes an error."""
    log = played.model_copy(update={"reason": played.reason[:_REASON_LENGTH]})
    if run.status == "cancelled":
        log.status = log.ending = "cancelled"
        log.reason = ""
    if run.result_id and run.charged and log.usage.cost is not None:
        log.usage = log.usage.model_copy(update={"cost": log.usage.cost + run.charged})
        log.warnings = [
            *log.warnings,
            f"The cost includes {to_usd(run.charged)} USD for an attempt that was cut off.",
        ]
    try:
        earlier, judged = ([], []) if run.result_id else _shared_with_other_turns(log)
        summary = log.model_dump(mode="json", exclude=_NOT_IN_SUMMARY) | {"output": log.output}
        summary |= {"path": path_of(log), "reached": parts_reached(log)}
        if tools := agent_tools(log):
            summary["agent_tools"] = tools
        stored = {"summary": orjson.dumps(summary), "log": pack(log, earlier, judged)}
        history, judged_history = (
            store_history(workspace_id, run.assistant_id, each) if each else None
            for each in (earlier, judged)
        )
    except (ValueError, TypeError):
        logger.exception("The log of run %s cannot be stored.", run.id)
        failure = errored_log("The run's log held something that cannot be stored.")
        return _storable(workspace_id, run, failure.model_copy(update={"usage": played.usage}))
    return log, {
        "id": run.id,
        "assistant_id": run.assistant_id,
        "history_id": history,
        "judged_history_id": judged_history,
        **stored,
    }


def _shared_with_other_turns(log: RunLog) -> list[list[StoredMessage]]:
    """Return the earlier messages and the judged turns, each empty if it is too short to share."""
    repeated = (earlier_messages(log), judged_turns(log))
    return [each if len(each) >= SHORTEST_SHARED else [] for each in repeated]


def _stop_runs_on_refusing_providers(
    workspace_id: UUID, ended: Sequence[tuple[HeldRun, RunLog]]
) -> None:
    """Stop a suite run's other runs on a provider that refused for good, as for a wrong key."""
    refusals: Mapping[tuple[UUID, str], str] = {
        (run.suite_run_id, log.refusing_provider): log.reason
        for run, log in ended
        if log.refusing_provider and run.suite_run_id
    }
    for (suite_id, provider), reason in refusals.items():
        lanes = Lane.objects.of(workspace_id).filter(suite_run_id=suite_id)
        affected = [lane.id for lane in lanes if provider in lane.providers]
        lanes.filter(id__in=affected).update(stop_reason=reason)
        SuiteRun.objects.by_id(workspace_id, [suite_id]).update(reason=reason)
