"""Stores how an exchange ended. Only a reply or a pause changes the conversation's history."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from engine import limits
from engine.logs.run_log import Pending, RunLog, Turn
from engine.logs.steps import Record
from engine.messages import to_stored, user_places
from engine.play.guards.redaction import redacts_by_asking
from engine.play.state import State
from engine.schema.content import Part, text_of
from runs.models import Conversation, Exchange, Run, StoredRecord
from runs.production.claims import AnsweredPause, NewMessage, TurnClaim
from runs.production.results import CUT_OFF, TurnResult
from runs.production.stored_state import given_columns, state_columns
from runs.reading import logs
from runs.results.store import HeldRun, charge_deleted, note_log, store_logs
from webhooks.recording import Event, record_event
from workspaces.db.bulk import insert_rows, update_rows, writes_together
from workspaces.db.lookups import owned_rows
from workspaces.ids import new_id

NOT_GRADED = "The reply was sent, but the server stopped before its evaluations had finished."
_OPENING_LENGTH = 200


@transaction.atomic(savepoint=False)
@writes_together()
def store_result(
    claim: TurnClaim, log: RunLog, state: State, code: str | None = None
) -> TurnResult | None:
    """Store the log, the result and the records, or return None if the claim was lost.

    A reply whose evaluations are still to come keeps its run's lease and money.
    """
    conversation, workspace_id = claim.conversation, claim.conversation.workspace_id
    run = _lock_run(claim, log)
    if run is None:
        return None

    result = TurnResult.of(log, claim.run_id, conversation.id, code)
    result.used_earlier = claim.used_earlier
    changes: dict[str, Any] = {}
    if not result.failure:
        changes |= state_columns(conversation, state)
    if log.ending == "completed":
        changes["variables"] = log.variables
    end_exchange(workspace_id, claim.exchange_id, result, conversation.source, **changes)
    if isinstance(claim.input, NewMessage) and redacts_by_asking(claim.served.spec):
        _store_what_the_guards_left(claim, log, state)

    is_resumed = isinstance(claim.input, AnsweredPause)
    if claim.real_tools:
        stored = len(_records_in(claim.input.log)) if isinstance(claim.input, AnsweredPause) else 0
        insert_rows(
            StoredRecord,
            workspace_id,
            [{"id": new_id(), **record.model_dump()} for record in _records_in(log)[stored:]],
            assistant_id=conversation.assistant_id,
            source=conversation.source,
            conversation_id=conversation.id,
            run_id=claim.run_id,
        )
    if awaits_grading(log):
        note_log(workspace_id, conversation.assistant_id, claim.run_id, log)
    else:
        store_logs(workspace_id, [(run, log)], noted=is_resumed)
    if pending := _for_operator(result, conversation.source):
        record_event(workspace_id, ["approval.waiting"], lambda: _approval_event(claim, pending))
    return result


def _for_operator(result: TurnResult, source: str) -> Pending | None:
    """Return the card, if it is a production turn's and an operator is to answer it."""
    pending = result.pending
    return pending if source == "api" and pending and pending.approver == "operator" else None


def _approval_event(claim: TurnClaim, pending: Pending) -> Event:
    """Describe the card without its arguments, which hold what the customer said."""
    data = {
        "run": claim.run_id,
        "conversation_id": claim.conversation.id,
        "pending": pending.id,
        "tool": pending.tool,
    }
    return Event(data, "approvals", claim.conversation.assistant)


@transaction.atomic
def store_grades(claim: TurnClaim, log: RunLog) -> None:
    """End the run of a reply whose evaluations have run."""
    if run := _lock_run(claim, log):
        store_logs(claim.conversation.workspace_id, [(run, log)])


def _lock_run(claim: TurnClaim, log: RunLog) -> HeldRun | None:
    """Return the run if the claim still holds. One that was deleted meanwhile is charged here."""
    workspace_id = claim.conversation.workspace_id
    for run in owned_rows(
        Run, workspace_id, only=HeldRun._fields, lock="FOR NO KEY UPDATE", id=claim.run_id
    ):
        return HeldRun.of(run) if run.claim_token == claim.token else None
    cost = log.usage.known_cost - (claim.used_earlier.cost or 0)
    charge_deleted(workspace_id, {claim.run_id: max(0, cost)})
    return None


def _store_what_the_guards_left(claim: TurnClaim, log: RunLog, state: State) -> None:
    """Replace the text that was withheld whole until a judging guard had decided on it."""
    conversation, content = claim.conversation, log.turns[-1].content
    exchange = {"id": claim.exchange_id, "content": [part.dump() for part in content]}
    update_rows(Exchange, conversation.workspace_id, [exchange])
    if conversation._state.adding:
        changes: dict[str, Any] = {"id": conversation.id, "opening": opening_of(content)}
        if conversation.given and state.screened:
            history = state.history
            if log.turns[-1].final_action == "answered":
                history = history[: user_places(history)[-1]]
            conversation.given = to_stored(history)
            changes |= given_columns(conversation)
        update_rows(Conversation, conversation.workspace_id, [changes])


def opening_of(content: list[Part]) -> str:
    return text_of(content)[:_OPENING_LENGTH]


def awaits_grading(log: RunLog) -> bool:
    return log.status == "running" and log.ending == "completed"


def _records_in(log: RunLog) -> list[Record]:
    return [call.record for call in log.tool_calls() if call.record and call.status == "ok"]


def end_exchange(
    workspace_id: UUID, exchange_id: UUID, result: TurnResult, source: str = "", **changes: Any
) -> None:
    """Store a request's result, and free its conversation with these `changes`."""
    now, pending = timezone.now(), result.pending
    changes |= {"status": "waiting" if pending else "idle", "updated_at": now}
    update_rows(Conversation, workspace_id, [{"id": result.conversation_id, **changes}])
    exchange = {
        "id": exchange_id,
        "outcome": result.model_dump_json().encode(),
        "open_until": now + timedelta(seconds=limits.PAUSE_SECONDS) if pending else None,
        "for_operator": _for_operator(result, source) is not None,
    }
    update_rows(Exchange, workspace_id, [exchange])


def cut_off(workspace_id: UUID, run_id: UUID) -> RunLog:
    """Free the conversation of a turn whose lease ran out, and return the log to store for it.

    The caller has locked the run. What the turn did and spent before a pause, or before its
    evaluations, stays in that log.
    """
    log = logs(workspace_id, [run_id]).get(run_id) or RunLog()
    if awaits_grading(log):
        log.status, log.reason = "errored", NOT_GRADED
        return log
    log.status, log.ending, log.reason = "errored", "error", CUT_OFF
    for exchange in Exchange.objects.of(workspace_id).filter(run_id=run_id, outcome__isnull=True):
        log.turns = log.turns or [Turn(content=exchange.content)]
        result = TurnResult.of(log, run_id, exchange.conversation_id, "cut_off")
        end_exchange(workspace_id, exchange.id, result)
    return log
