"""Starting and resuming turns. Each is claimed under the workspace's lock, so only once."""

from functools import partial
from typing import Any, Literal
from uuid import UUID

from django.utils import timezone

from assistants.models import Assistant
from assistants.uploads import missing_uploads
from engine.errors import Invalid, RunError
from engine.log import RunLog, Spend, Turn
from engine.play.history import user_message
from engine.play.live import State, check_answer, resume_turn, take_turn
from engine.play.state import count_turns
from engine.schema.content import FilePart, parts_of, text_of
from engine.templates import render
from runs.conversations import closing, pauses
from runs.conversations.claims import Claim, Hold, Served, WalletEmpty, serve, set_money_aside
from runs.conversations.outcomes import Outcome
from runs.conversations.reading import exchanges_of, find_conversation
from runs.conversations.requests import PauseAnswer, Surroundings, UserMessage
from runs.conversations.tickets import Ticket
from runs.finishing import note_log
from runs.models import Conversation, Exchange, Run
from runs.reading import log_of
from workspaces.actors import Actor
from workspaces.bulk import insert_rows, update_rows
from workspaces.errors import Conflict, NotFound
from workspaces.lookups import owned_row
from workspaces.models import Workspace

_OPENING_LENGTH = 200


def say(
    actor: Actor,
    slug: str,
    message: UserMessage,
    *,
    source: Literal["api", "bench"] = "api",
    real_tools: bool = False,
    around: Surroundings | None = None,
    request_id: UUID | None = None,
) -> Ticket:
    """`real_tools` is the bench's switch. A production turn's tools are always real."""
    around = around or Surroundings()

    def admit(workspace: Workspace, exchange_id: UUID) -> Claim | None:
        assistant = owned_row(Assistant, workspace.id, slug=slug)
        if message.conversation_id:
            conversation = _go_on_with(actor, assistant, source, message)
        else:
            _require_scope(actor, source, message.version)
            conversation = Conversation(
                workspace_id=workspace.id,
                assistant=assistant,
                source=source,
                version=str(message.version or "published"),
                author=actor.name,
                opening=text_of(message.content)[:_OPENING_LENGTH],
                given=around.before,
            )
        real = real_tools or source == "api"
        return _begin(workspace, exchange_id, conversation, message, around, real_tools=real)

    return Ticket(actor, request_id, admit)


def run_again(actor: Actor, run_id: UUID, *, real_tools: bool = False) -> Ticket:
    """Wind a bench conversation back to before this turn, and send its message again.

    The turn and those after it leave the conversation. Their runs stay.
    """
    actor.require("write")

    def admit(workspace: Workspace, exchange_id: UUID) -> Claim | None:
        first = Exchange.objects.find(workspace, id=run_id, run_id=run_id)
        conversation = find_conversation(actor, first.conversation_id, to_call=True)
        if conversation.source != "bench":
            raise Conflict("Only a turn on the bench can be run again.")
        _refuse_if_running(conversation)
        if pause := pauses.open_pause(conversation):
            pauses.drop(pause, "The turn was run again before it got its answer.")
        exchanges_of(conversation).filter(created_at__gte=first.created_at).delete()
        history = _state_of(conversation).history[: first.bookmark["messages"]]
        conversation.state = first.bookmark["state"] | {"history": history}
        conversation.variables = first.bookmark["variables"]
        changed = Conversation.objects.by_id(workspace.id, [conversation.id])
        changed.update(state=conversation.state, variables=conversation.variables)
        message = UserMessage(content=first.content)
        return _begin(
            workspace, exchange_id, conversation, message, Surroundings(), real_tools=real_tools
        )

    return Ticket(actor, None, admit)


def answer(
    actor: Actor, conversation_id: UUID, given: PauseAnswer, *, request_id: UUID | None = None
) -> Ticket:
    """Resume a paused turn, on the Spec that it began with. A refusal leaves it paused."""

    def admit(workspace: Workspace, exchange_id: UUID) -> Claim:
        conversation = find_conversation(actor, conversation_id, to_call=True)
        pause = pauses.open_pause(conversation)
        pending = Outcome.model_validate(pause.outcome).pending if pause else None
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
        served = serve(workspace, assistant, str(run.version_number or "draft"), run.spec_hash)
        check_answer(served.spec, pending, given.given)
        log = log_of(run)
        if log is None:
            raise Conflict("The paused turn's log has expired.", "not_pending")
        hold = set_money_aside(assistant, served.spec, charged=run.charged)

        log.pending = log.ending = None
        note_log(run.workspace_id, run.assistant_id, run.id, log)
        resumed = {"id": run.id, "ending": None, **hold.columns(served.spec)}
        update_rows(Run, workspace.id, [resumed])
        update_rows(Exchange, workspace.id, [{"id": pause.id, "open_until": None}])
        _open_exchange(conversation, exchange_id, run_id=run.id, real_tools=pause.real_tools)
        return Claim(
            *(exchange_id, run.id, conversation, served, hold, pause.real_tools),
            play=partial(resume_turn, served.spec, _state_of(conversation), log, given.given),
            used_earlier=Spend(**log.usage.model_dump(exclude={"by_role"})),
            records_stored=len(closing.records_in(log)),
            for_operator=pending.approver == "operator",
        )

    return Ticket(actor, request_id, admit)


def _require_scope(actor: Actor, source: str, version: object) -> None:
    actor.require("write" if source == "bench" or version == "draft" else "invoke")


def _go_on_with(
    actor: Actor, assistant: Assistant, source: str, message: UserMessage
) -> Conversation:
    assert message.conversation_id is not None
    conversation = find_conversation(actor, message.conversation_id, to_call=True)
    if (conversation.assistant_id, conversation.source) != (assistant.id, source):
        raise NotFound("There is no such conversation.")
    _require_scope(actor, source, conversation.version)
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


def _refuse_if_running(conversation: Conversation) -> None:
    if conversation.status == "running":
        pauses.end_if_cut_off(conversation)
    if conversation.status == "running":
        raise Conflict("The conversation is in the middle of a turn. Wait for its reply.", "busy")


def _begin(
    workspace: Workspace,
    run_id: UUID,
    conversation: Conversation,
    message: UserMessage,
    around: Surroundings,
    *,
    real_tools: bool,
) -> Claim | None:
    """None if the wallet cannot cover the turn. That is stored as its run, for the owner to see."""
    served = serve(workspace, conversation.assistant, conversation.version)
    variables = conversation.variables | message.variables
    _check_message(served, message, variables)
    try:
        hold, refusal = set_money_aside(conversation.assistant, served.spec), None
    except WalletEmpty as error:
        hold, refusal = Hold(None, 0), error

    state, parts = _state_of(conversation), parts_of(message.content)
    run = {"id": run_id, "spec_hash": served.hash, "version_number": served.number}
    insert_rows(
        Run,
        workspace.id,
        [run | hold.columns(served.spec)],
        assistant_id=conversation.assistant_id,
        source=conversation.source,
        started_at=timezone.now(),
    )
    _open_exchange(
        conversation,
        run_id,
        run_id=run_id,
        real_tools=real_tools,
        content=[part.dump() for part in parts],
        bookmark=_bookmark(state, variables) if conversation.source == "bench" else None,
    )
    play = partial(take_turn, served.spec, variables=variables, caller_tools=around.tools)
    if around.after:
        history = [*state.history, user_message(message.content), *around.after]
        play = partial(play, State(history=history, screened=False), None)
    else:
        play = partial(play, state, message.content)
    claim = Claim(run_id, run_id, conversation, served, hold, real_tools, play, around.warnings)
    if refusal is None:
        return claim
    log = RunLog(status="errored", ending="budget", reason=str(refusal), variables=variables)
    log.turns = [Turn(content=parts)]
    closing.close(claim, log, state, code=refusal.code)
    return None


def _check_message(served: Served, message: UserMessage, variables: dict[str, str]) -> None:
    files = (part.file_uri for part in parts_of(message.content) if isinstance(part, FilePart))
    if missing := missing_uploads(served.reach.workspace.id, files):
        raise Invalid.at("content", f"This workspace has no {min(missing)}. Upload the file first.")
    try:
        render(served.spec.prompt or "", served.spec.variables | variables)
    except RunError as error:
        raise Invalid.at("variables", str(error)) from None


def _open_exchange(conversation: Conversation, exchange_id: UUID, **columns: Any) -> None:
    conversation.status = "running"
    if conversation._state.adding:
        row = {
            each.attname: getattr(conversation, each.attname) for each in conversation._meta.fields
        }
        insert_rows(Conversation, conversation.workspace_id, [row])
    else:
        changes = {"id": conversation.id, "status": conversation.status}
        update_rows(Conversation, conversation.workspace_id, [changes])
    owners = {"assistant_id": conversation.assistant_id, "conversation_id": conversation.id}
    insert_rows(Exchange, conversation.workspace_id, [{"id": exchange_id, **owners, **columns}])


def _state_of(conversation: Conversation) -> State:
    if conversation.state is not None:
        return State.model_validate(conversation.state)
    given = conversation.given
    return State(history=given, turns=count_turns(given), screened=not given)


def _bookmark(state: State, variables: dict[str, str]) -> dict[str, Any]:
    """A history only grows, so its length is enough to find it again."""
    rest = state.model_dump(mode="json", exclude={"history", "paused"})
    return {"messages": len(state.history), "state": rest, "variables": variables}
