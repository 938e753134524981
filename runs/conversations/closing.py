"""Stores how an exchange ended. Only a reply or a pause changes the conversation."""

from datetime import timedelta
from typing import TYPE_CHECKING, Any
from uuid import UUID

from django.utils import timezone

from engine import limits
from engine.log import RunLog, Turn
from engine.steps import Record
from runs.conversations.outcomes import CUT_OFF, Outcome
from runs.finishing import HELD, charge_deleted, note_log, store_logs
from runs.models import Conversation, Exchange, Run, StoredRecord
from runs.reading import logs
from workspaces.bulk import insert_rows, update_rows
from workspaces.ids import new_id
from workspaces.lookups import owned_rows

if TYPE_CHECKING:
    from engine.play.state import State
    from runs.conversations.claims import Claim

NOT_GRADED = "The reply was sent, but the server stopped before its evaluations had finished."


def close(claim: "Claim", log: RunLog, state: "State", code: str | None = None) -> Outcome | None:
    """None if the claim was lost. The caller holds the workspace's lock.

    A reply whose evaluations are still to come keeps its run's lease and money.
    """
    conversation, workspace_id = claim.conversation, claim.conversation.workspace_id
    held = owned_rows(Run, workspace_id, only=HELD, id=claim.run_id, claim_token=claim.hold.token)
    if not held:
        if not owned_rows(Run, workspace_id, only=("id",), id=claim.run_id):
            cost = log.usage.known_cost - (claim.used_earlier.cost or 0)
            charge_deleted(workspace_id, {claim.run_id: max(0, cost)})
        return None
    if awaits_grading(log):
        note_log(workspace_id, conversation.assistant_id, claim.run_id, log)
    else:
        store_logs(workspace_id, [(vars(held[0]), log)], noted=claim.exchange_id != claim.run_id)

    outcome = Outcome.of(log, claim.run_id, conversation.id, code)
    outcome.used_earlier = claim.used_earlier
    changes: dict[str, Any] = {}
    if not outcome.failure:
        changes["state"] = state.model_dump_json().encode()
    if log.ending == "completed":
        changes["variables"] = log.variables
    store_outcome(workspace_id, claim.exchange_id, outcome, conversation.source, **changes)
    if claim.real_tools:
        records = records_in(log)[claim.records_stored :]
        insert_rows(
            StoredRecord,
            workspace_id,
            [{"id": new_id(), **record.model_dump()} for record in records],
            assistant_id=conversation.assistant_id,
            source=conversation.source,
            conversation_id=conversation.id,
            run_id=claim.run_id,
        )
    return outcome


def awaits_grading(log: RunLog) -> bool:
    return log.status == "running" and log.ending == "completed"


def records_in(log: RunLog) -> list[Record]:
    return [call.record for call in log.tool_calls() if call.record and call.status == "ok"]


def store_outcome(
    workspace_id: UUID, exchange_id: UUID, outcome: Outcome, source: str = "", **changes: Any
) -> None:
    now, pending = timezone.now(), outcome.pending
    exchange = {
        "id": exchange_id,
        "outcome": outcome.model_dump_json().encode(),
        "open_until": now + timedelta(seconds=limits.PAUSE_SECONDS) if pending else None,
        "for_operator": source == "api" and pending is not None and pending.approver == "operator",
    }
    update_rows(Exchange, workspace_id, [exchange])
    changes |= {"status": "waiting" if pending else "idle", "updated_at": now}
    update_rows(Conversation, workspace_id, [{"id": outcome.conversation_id, **changes}])


def cut_off(workspace_id: UUID, run_id: UUID) -> RunLog:
    """Free the conversation of a turn whose lease ran out, and return the log to store for it.

    What the turn did and spent before a pause, or before its evaluations, stays in that log.
    """
    log = logs(workspace_id, [run_id]).get(run_id) or RunLog()
    if awaits_grading(log):
        log.status, log.reason = "errored", NOT_GRADED
        return log
    log.status, log.ending, log.reason = "errored", "error", CUT_OFF
    for exchange in Exchange.objects.of(workspace_id).filter(run_id=run_id, outcome__isnull=True):
        log.turns = log.turns or [Turn(content=exchange.content)]
        store_outcome(workspace_id, exchange.id, Outcome.of(log, run_id, exchange.conversation_id))
    return log
