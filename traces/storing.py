"""Writes assembled traces as runs, through the code that stores every other run's log."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import F
from django.utils import timezone

from engine.grading.grade import checks_of
from engine.logs.run_log import RunLog, Usage
from runs.models import Run
from runs.production.closing import awaits_grading
from runs.reading import logs
from runs.results.store import HeldRun, note_log, store_logs
from traces.conversations import SaidInTrace, conversation_id_of, store_turns
from traces.models import Trace, Tracing
from traces.sampling import add_evaluation_usage, is_in_share, turns_digest
from traces.settings import spec_for_traces
from workspaces.db.bulk import insert_rows, update_rows
from workspaces.ids import new_id

# Evaluations wait for a trace to fall silent, so that half of one is seldom paid for.
SILENCE_AFTER_ROOT = timedelta(seconds=1)
SILENCE_WITHOUT_ROOT = timedelta(seconds=15)
_SESSION_LENGTH = 1000


@dataclass(frozen=True)
class AssembledTrace:
    trace_id: str
    span_ids: str
    log: RunLog
    session: str
    started_at: datetime
    has_root: bool
    unreadable: str | None = None
    """This says why no check can run on it."""


def store_traces(tracing: Tracing, assembled: Sequence[AssembledTrace]) -> None:
    """Write new runs, and those that late spans changed. The caller has locked `tracing`."""
    assistant, workspace_id, now = tracing.assistant, tracing.workspace_id, timezone.now()
    trace_ids = [each.trace_id for each in assembled]
    ours = Trace.objects.by_key(workspace_id, trace_id__in=trace_ids, assistant=assistant)
    known = {trace.trace_id: trace for trace in ours.defer("span_ids")}
    locked_runs = Run.objects.by_id(workspace_id, [trace.id for trace in known.values()])
    runs = {run.id: run for run in locked_runs.select_for_update(no_key=True)}
    target = spec_for_traces(assistant)
    share = tracing.evaluation_share if checks_of(target.spec, None) else 0

    rows: dict[bool, list[dict[str, Any]]] = {True: [], False: []}
    ended, turns = [], []
    for each in assembled:
        trace = known.get(each.trace_id)
        run = runs[trace.id] if trace else None
        run_id = run.id if run else new_id()
        conversation_id = conversation_id_of(assistant.id, each.session, each.trace_id)
        turns.append(SaidInTrace(run_id, conversation_id, each.started_at, each.log))
        # A trace stays with the Spec that it was first given, and in or out of the share.
        is_sampled = bool(trace.turns_digest) if trace else is_in_share(each.trace_id, share)
        log, digest = each.log.model_copy(), turns_digest(each.log) if is_sampled else None
        _set_status(log, is_sampled, each.unreadable)
        if trace and is_sampled:
            _carry_over(trace, log, is_same_talk=digest == trace.turns_digest)
        if run and run.claim_token and awaits_grading(log):
            note_log(workspace_id, assistant.id, run_id, log)  # The evaluations keep their claim.
        else:
            held = HeldRun(run_id, assistant.id, reserved=run.reserved if run else 0)
            # What the application spent counts as charged already, so the wallet pays none of it.
            ended.append((held._replace(charged=log.usage.known_cost), log))
        silence = SILENCE_AFTER_ROOT if each.has_root else SILENCE_WITHOUT_ROOT
        rows[trace is None].append(
            {
                "id": run_id,
                "trace_id": each.trace_id,
                "session": each.session[:_SESSION_LENGTH],
                "conversation_id": conversation_id,
                "span_ids": each.span_ids,
                "updated_at": now,
                "revision": trace.revision + 1 if trace else 0,
                "turns_digest": digest,
                "evaluate_at": now + silence if awaits_grading(log) else None,
                "attempts": 0,
            }
        )

    starts = [
        {"id": t.run_id, "created_at": t.started_at, "started_at": t.started_at} for t in turns
    ]
    insert_rows(
        Run,
        workspace_id,
        [row for row in starts if row["id"] not in runs],
        assistant_id=assistant.id,
        source="trace",
        spec_hash=target.hash,
        version_number=target.number,
    )
    update_rows(Run, workspace_id, [row for row in starts if row["id"] in runs])
    insert_rows(Trace, workspace_id, rows[True], assistant_id=assistant.id)
    update_rows(Trace, workspace_id, rows[False])
    store_turns(assistant, turns)
    store_logs(workspace_id, ended, noted=bool(runs), are_traces=True)


def add_warning(tracing: Tracing, trace_id: str, warning: str) -> None:
    """Say on a run that spans were left out of it, and change nothing else."""
    workspace_id = tracing.workspace_id
    traces = Trace.objects.by_key(workspace_id, trace_id=trace_id, assistant=tracing.assistant)
    ids = list(traces.values_list("id", flat=True))
    list(Run.objects.by_id(workspace_id, ids).select_for_update(no_key=True).values_list("id"))
    for run_id, log in logs(workspace_id, ids).items():
        if warning not in log.warnings:
            log.warnings.append(warning)
            if log.play:
                log.play.warnings.append(warning)
            note_log(workspace_id, tracing.assistant_id, run_id, log)
            # Evaluations that are under way must not put their older log in this one's place.
            going = traces.exclude(evaluate_at=None)
            going.update(revision=F("revision") + 1, evaluate_at=timezone.now())


def _set_status(log: RunLog, is_sampled: bool, unreadable: str | None) -> None:
    """Leave a turn that failed in the application as it is. Any other waits for its checks."""
    if log.status != "passed":
        return
    if not is_sampled:
        log.checks_nothing = True
    elif unreadable or log.ending != "completed":
        log.status, log.checks_nothing = "errored", False
        log.reason = f"The evaluations did not run. {unreadable or log.reason}"
        log.warnings = [warning for warning in log.warnings if warning != unreadable]
    else:
        log.status, log.checks_nothing = "running", False


def _carry_over(trace: Trace, log: RunLog, *, is_same_talk: bool) -> None:
    """Keep what earlier evaluations cost and, if nothing new was said or done, what they found."""
    if trace.evaluation_usage is None:
        return
    add_evaluation_usage(log, Usage.model_validate(trace.evaluation_usage))
    if is_same_talk and awaits_grading(log):
        earlier = logs(trace.workspace_id, [trace.id])
        log.evaluations = earlier[trace.id].evaluations if earlier else []
