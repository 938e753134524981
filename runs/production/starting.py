"""Checks a request and claims its turn. The caller's transaction makes each claim all or nothing.

The conversation's row is locked meanwhile, so a conversation takes one turn at a time and a pause
is answered once. A request that is refused changes nothing.
"""

from typing import Any
from uuid import UUID

from django.utils import timezone

from assistants.uploads import missing_uploads
from engine.errors import Invalid, RunError
from engine.logs.run_log import RunLog, Turn
from engine.logs.steps import Card
from engine.messages import to_stored
from engine.play.guards.redaction import redact_history, redact_message
from engine.play.live import State, check_answer
from engine.schema.content import FilePart, parts_of
from engine.templates import render
from runs.models import Conversation, Exchange, Run
from runs.production import closing, pauses
from runs.production.claims import (
    AnsweredPause,
    NewMessage,
    TurnClaim,
    keep_assistant,
    lock_conversation,
)
from runs.production.funds import Funds, WalletEmpty, reserve_funds
from runs.production.reading import check_access, exchanges_of, result_of
from runs.production.requests import (
    ClientContext,
    MessageBody,
    ResumeTurn,
    RunAgain,
    SendMessage,
    TurnRequest,
)
from runs.production.retries import RequestIdentity, refuse_if_begun
from runs.production.serving import ServedVersion, served_version
from runs.production.stored_state import given_columns, state_of
from runs.queue.leases import lease_end
from runs.reading import log_of
from runs.results.store import note_log
from workspaces import audit, wallet
from workspaces.actors import Actor
from workspaces.db.bulk import insert_rows, update_rows, writes_together
from workspaces.db.lookups import owned_rows
from workspaces.errors import Conflict, NotFound


@writes_together()
def claim_turn(
    actor: Actor, request: TurnRequest, exchange_id: UUID, identity: RequestIdentity
) -> TurnClaim | None:
    """Return None if the wallet cannot cover a message. That is stored as its run's result."""
    match request:
        case SendMessage():
            conversation = _conversation_for(actor, request)
            return _claim_message(actor, request, conversation, exchange_id, identity)
        case ResumeTurn():
            return _claim_pause(actor, request, exchange_id, identity)
        case RunAgain():
            conversation, again = _wind_back(actor, request)
            return _claim_message(actor, again, conversation, exchange_id, identity)


def _conversation_for(actor: Actor, request: SendMessage) -> Conversation:
    workspace_id, message = actor.workspace.id, request.message
    assistant = keep_assistant(workspace_id, slug=request.slug)
    if message.conversation_id is None:
        _require_scope(actor, request.source, message.version)
        return Conversation(
            workspace_id=workspace_id,
            assistant=assistant,
            source=request.source,
            version=str(message.version or "published"),
            author=actor.name,
            given=to_stored(request.context.before),
        )

    conversation = lock_conversation(workspace_id, message.conversation_id)
    check_access(actor, conversation, to_call=True)
    if (conversation.assistant_id, conversation.source) != (assistant.id, request.source):
        raise NotFound("There is no such conversation.")
    conversation.assistant = assistant
    _require_scope(actor, request.source, conversation.version)
    if message.version is not None and str(message.version) != conversation.version:
        began = f"This conversation began with the version {conversation.version}"
        raise Invalid.at("version", f"{began}. Leave it out, or start another conversation.")
    _refuse_if_running(conversation)
    if pauses.open_pause(conversation):
        raise Conflict(
            "The conversation waits for the answer to its pending item. Answer that first.",
            "answer_needed",
        )
    return conversation


def _claim_message(
    actor: Actor,
    request: SendMessage,
    conversation: Conversation,
    run_id: UUID,
    identity: RequestIdentity,
) -> TurnClaim | None:
    workspace_id, message = actor.workspace.id, request.message
    served = served_version(actor.workspace, conversation.assistant, conversation.version)
    variables = conversation.variables | message.variables
    _check_message(served, message, variables)
    state = state_of(conversation)
    # The guards have yet to run, so whatever they may redact is left out of what is stored.
    content = redact_message(served.spec, parts_of(message.content))
    if conversation._state.adding:
        conversation.opening = closing.opening_of(content)
        conversation.given = to_stored(redact_history(served.spec, state.history))

    try:
        funds, refusal = reserve_funds(conversation.assistant, served), None
    except WalletEmpty as error:
        funds, refusal = Funds(), error
        wallet.note_ran_out(workspace_id)
    refuse_if_begun(workspace_id, identity)  # Another attempt may have reached the wallet first.
    claim = TurnClaim(
        exchange_id=run_id,
        run_id=run_id,
        conversation=conversation,
        served=served,
        funds=funds,
        real_tools=request.real_tools or request.source == "api",
        state=state,
        input=NewMessage(message.content, variables, request.context),
    )
    insert_rows(
        Run,
        workspace_id,
        [{"spec_hash": served.hash, "version_number": served.number, **_lease(claim)}],
        assistant_id=conversation.assistant_id,
        source=conversation.source,
        started_at=timezone.now(),
    )
    _open_exchange(
        claim,
        # A refused turn did nothing, so it may be retried.
        RequestIdentity() if refusal else identity,
        content=[part.dump() for part in content],
        bookmark=_bookmark(state, variables) if conversation.source == "bench" else None,
    )
    if refusal is None:
        return claim
    log = RunLog(status="errored", ending="budget", reason=str(refusal), variables=variables)
    log.turns = [Turn(content=content)]
    closing.store_result(claim, log, state, code=refusal.code)
    return None


def _claim_pause(
    actor: Actor, request: ResumeTurn, exchange_id: UUID, identity: RequestIdentity
) -> TurnClaim:
    workspace, given = actor.workspace, request.answer
    conversation = _lock_with_assistant(actor, request.conversation_id)
    pause = pauses.open_pause(conversation)
    result = result_of(pause) if pause else None
    pending = result.pending if result else None
    if pause is None or pending is None or pending.id != given.pending:
        raise Conflict(
            "The conversation is not waiting for this item. It was answered, or it expired.",
            "not_pending",
        )
    if pending.approver == "operator":
        actor.require("write")
    else:
        _require_scope(actor, conversation.source, conversation.version)
    run, assistant = Run.objects.find(workspace, id=pause.run_id), conversation.assistant
    served = served_version(workspace, assistant, str(run.version_number or "draft"), run.spec_hash)
    check_answer(served.spec, pending, given.given)
    log = log_of(run)
    if log is None:
        raise Conflict("The paused turn's log has expired.", "not_pending")

    declining = given.given == {"approve": False}
    if pending.approver == "operator":
        _record_operator(actor, conversation, run.id, log, approved=bool(given.approve))
    log.pending = log.ending = None
    claim = TurnClaim(
        exchange_id=exchange_id,
        run_id=run.id,
        conversation=conversation,
        served=served,
        funds=reserve_funds(assistant, served, charged=run.charged, declining=declining),
        real_tools=pause.real_tools if request.real_tools is None else request.real_tools,
        state=state_of(conversation),
        input=AnsweredPause(log, given.given, by_operator=pending.approver == "operator"),
    )
    note_log(workspace.id, run.assistant_id, run.id, log)
    update_rows(Run, workspace.id, [{"ending": None, **_lease(claim)}])
    update_rows(Exchange, workspace.id, [{"id": pause.id, "open_until": None}])
    _open_exchange(claim, identity)
    return claim


def _record_operator(
    actor: Actor, conversation: Conversation, run_id: UUID, log: RunLog, *, approved: bool
) -> None:
    """Name who answered on the card, and for production in the audit log, which outlasts logs."""
    card = next(step for step in reversed(log.turns[-1].steps) if isinstance(step, Card))
    card.answered_by = actor.name
    if conversation.source == "api":
        action = "approval.approved" if approved else "approval.declined"
        audit.record(actor, action, card.tool, assistant=conversation.assistant.slug, run=run_id)


def _wind_back(actor: Actor, request: RunAgain) -> tuple[Conversation, SendMessage]:
    """Remove the turn and those after it from the conversation. Their runs stay."""
    actor.require("write")
    which = {"id": request.run_id, "run_id": request.run_id}
    conversation_id = Exchange.objects.find(actor.workspace, **which).conversation_id
    conversation = _lock_with_assistant(actor, conversation_id)
    first = Exchange.objects.find(actor.workspace, **which)  # It may have left before the lock.
    if conversation.source != "bench":
        raise Conflict("Only a turn on the bench can be run again.")
    _refuse_if_running(conversation)
    if pause := pauses.open_pause(conversation):
        pauses.drop(pause, "The turn was run again before it got its answer.")
    exchanges_of(conversation).filter(created_at__gte=first.created_at).delete()
    history = state_of(conversation).history[: first.bookmark["messages"]]
    conversation.state = first.bookmark["state"] | {"history": to_stored(history)}
    conversation.variables = first.bookmark["variables"]
    changed = Conversation.objects.by_id(actor.workspace.id, [conversation.id])
    changed.update(state=conversation.state, variables=conversation.variables)
    message = MessageBody.parse({"content": first.content, "variables": request.variables})
    slug = conversation.assistant.slug
    return conversation, SendMessage(slug, message, "bench", request.real_tools, ClientContext())


def _lock_with_assistant(actor: Actor, id: UUID) -> Conversation:
    workspace_id = actor.workspace.id
    for found in owned_rows(Conversation, workspace_id, only=("assistant_id",), id=id):
        assistant = keep_assistant(workspace_id, id=found.assistant_id)
        conversation = lock_conversation(workspace_id, id)
        check_access(actor, conversation, to_call=True)
        conversation.assistant = assistant
        return conversation
    raise NotFound("There is no such conversation.")


def _require_scope(actor: Actor, source: str, version: object) -> None:
    actor.require("write" if source == "bench" or version == "draft" else "invoke")


def _refuse_if_running(conversation: Conversation) -> None:
    if conversation.status == "running":
        pauses.end_if_cut_off(conversation)
    if conversation.status == "running":
        raise Conflict("The conversation is in the middle of a turn. Wait for its reply.", "busy")


def _check_message(served: ServedVersion, message: MessageBody, variables: dict[str, str]) -> None:
    files = (part.file_uri for part in parts_of(message.content) if isinstance(part, FilePart))
    if missing := missing_uploads(served.resources.workspace.id, files):
        raise Invalid.at("content", f"This workspace has no {min(missing)}. Upload the file first.")
    try:
        render(served.spec.prompt or "", served.spec.variables | variables)
    except RunError as error:
        raise Invalid.at("variables", str(error)) from None


def _lease(claim: TurnClaim) -> dict[str, Any]:
    """Return the columns of a run that is being played.

    Workers count it against providers' caps.
    """
    return {
        "id": claim.run_id,
        "claim_token": claim.token,
        "lease_until": lease_end(),
        "reserved": claim.funds.reserved,
        "providers": ",".join(claim.served.providers),
    }


def _open_exchange(claim: TurnClaim, identity: RequestIdentity, **columns: Any) -> None:
    conversation, workspace_id = claim.conversation, claim.conversation.workspace_id
    conversation.status = "running"
    if conversation._state.adding:
        names = (field.attname for field in conversation._meta.fields)
        row = {name: getattr(conversation, name) for name in names}
        row |= given_columns(conversation)
        insert_rows(Conversation, workspace_id, [row])
    else:
        update_rows(Conversation, workspace_id, [{"id": conversation.id, "status": "running"}])
    exchange = {
        "id": claim.exchange_id,
        "assistant_id": conversation.assistant_id,
        "conversation_id": conversation.id,
        "run_id": claim.run_id,
        "real_tools": claim.real_tools,
        "fingerprint": identity.fingerprint,
        "is_retry": identity.is_retry,
    }
    insert_rows(Exchange, workspace_id, [exchange | columns])


def _bookmark(state: State, variables: dict[str, str]) -> dict[str, Any]:
    """Record the state before a turn.

    A history only grows, so its length is enough to restore it.
    """
    rest = state.model_dump(mode="json", exclude={"history", "paused"})
    return {"messages": len(state.history), "state": rest, "variables": variables}
