"""Turns that nobody is playing: paused for an answer, or left behind by a process that died."""

import contextlib

from django.utils import timezone

from engine import limits
from engine.log import RunLog
from runs.conversations.closing import cut_off, store_outcome
from runs.conversations.outcomes import Outcome
from runs.conversations.reading import exchanges_of
from runs.finishing import HELD, store_logs
from runs.models import Conversation, Exchange, Run
from runs.reading import logs
from workspaces.bulk import update_rows
from workspaces.errors import NotFound
from workspaces.scoping import Busy, locked

_EXPIRED = f"Nobody answered within {limits.PAUSE_SECONDS // 3600} hours."
_ENDED_AT_ONCE = 200


def open_pause(conversation: Conversation) -> Exchange | None:
    """The exchange whose pending item can still be answered. The caller holds the lock."""
    if conversation.status != "waiting":
        return None
    pause = exchanges_of(conversation).get(open_until__isnull=False)
    if pause.open_until and pause.open_until > timezone.now():
        return pause
    drop(pause, _EXPIRED)
    return None


def drop(pause: Exchange, reason: str) -> None:
    """End a paused turn as `waiting`. The caller holds the lock."""
    workspace_id, run_id = pause.workspace_id, pause.run_id
    log = logs(workspace_id, [run_id]).get(run_id) or RunLog()
    log.status, log.ending, log.reason, log.pending = "failed", "waiting", reason, None
    run = Run.objects.by_id(workspace_id, [run_id]).values(*HELD).get()
    store_logs(workspace_id, [(run, log)])
    update_rows(Exchange, workspace_id, [{"id": pause.id, "open_until": None}])
    end = Exchange.objects.create(
        workspace_id=workspace_id,
        assistant_id=pause.assistant_id,
        conversation_id=pause.conversation_id,
        run_id=run_id,
        real_tools=pause.real_tools,
    )
    store_outcome(workspace_id, end.id, Outcome.of(log, run_id, end.conversation_id, "unanswered"))


def end_expired_pauses() -> None:
    expired = Exchange.everywhere.filter(open_until__lt=timezone.now())
    for workspace_id in set(expired.values_list("workspace_id", flat=True)):
        with contextlib.suppress(Busy, NotFound), locked(workspace_id, wait=False):
            for pause in expired.filter(workspace_id=workspace_id)[:_ENDED_AT_ONCE]:
                drop(pause, _EXPIRED)


def brought_up_to_date(conversation: Conversation) -> Conversation:
    """The conversation once an expired pause or a dead process's turn has been ended."""
    if conversation.status == "idle":
        return conversation
    with locked(conversation.workspace_id) as workspace:
        conversation = Conversation.objects.find(workspace, "assistant", id=conversation.id)
        if conversation.status == "running":
            end_if_cut_off(conversation)
        elif open_pause(conversation) is None:
            conversation.status = "idle"
    return conversation


def end_if_cut_off(conversation: Conversation) -> None:
    """What a worker's sweep would do, so that none is needed. The caller holds the lock."""
    workspace_id = conversation.workspace_id
    playing = exchanges_of(conversation).filter(outcome__isnull=True)
    runs = Run.objects.by_id(workspace_id, list(playing.values_list("run_id", flat=True)))
    for run in runs.filter(lease_until__lt=timezone.now()).values(*HELD):
        store_logs(workspace_id, [(run, cut_off(workspace_id, run["id"]))])
        conversation.status = "idle"
