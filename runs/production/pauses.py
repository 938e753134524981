"""Ends turns that nobody is playing: paused for too long, or left by a process that died."""

import contextlib

from django.db import transaction
from django.utils import timezone

from engine import limits
from engine.logs.run_log import RunLog
from runs.models import Conversation, Exchange, Run
from runs.production.claims import keep_assistant, lock_conversation
from runs.production.closing import cut_off, end_exchange
from runs.production.reading import exchanges_of
from runs.production.results import TurnResult
from runs.reading import logs
from runs.results.store import HeldRun, store_logs
from workspaces.db.bulk import update_rows
from workspaces.errors import NotFound

_EXPIRED = f"Nobody answered within {limits.PAUSE_SECONDS // 3600} hours."
_ENDED_AT_ONCE = 200


def open_pause(conversation: Conversation) -> Exchange | None:
    """Find the exchange that can still be answered. The caller has locked the conversation."""
    if conversation.status != "waiting":
        return None
    pause = exchanges_of(conversation).get(open_until__isnull=False)
    if pause.open_until and pause.open_until > timezone.now():
        return pause
    drop(pause, _EXPIRED)
    conversation.status = "idle"
    return None


def drop(pause: Exchange, reason: str) -> None:
    """End a paused turn as `waiting`. The caller has locked the conversation."""
    workspace_id, run_id = pause.workspace_id, pause.run_id
    log = logs(workspace_id, [run_id]).get(run_id) or RunLog()
    log.status, log.ending, log.reason, log.pending = "failed", "waiting", reason, None
    [run] = HeldRun.read(Run.objects.by_id(workspace_id, [run_id]))
    store_logs(workspace_id, [(run, log)])
    update_rows(Exchange, workspace_id, [{"id": pause.id, "open_until": None}])
    end = Exchange.objects.create(
        workspace_id=workspace_id,
        assistant_id=pause.assistant_id,
        conversation_id=pause.conversation_id,
        run_id=run_id,
        real_tools=pause.real_tools,
    )
    result = TurnResult.of(log, run_id, end.conversation_id, "unanswered")
    end_exchange(workspace_id, end.id, result)


def end_expired_pauses() -> None:
    """End the pauses that have expired. An assistant that is being deleted is skipped."""
    expired = Exchange.everywhere.filter(open_until__lt=timezone.now())
    for pause in expired.only("workspace", "assistant", "conversation")[:_ENDED_AT_ONCE]:
        with contextlib.suppress(NotFound), transaction.atomic():
            keep_assistant(pause.workspace_id, wait=False, id=pause.assistant_id)
            open_pause(lock_conversation(pause.workspace_id, pause.conversation_id))


def brought_up_to_date(conversation: Conversation) -> Conversation:
    """Return the conversation once an expired pause or a dead process's turn has been ended."""
    if conversation.status == "idle":
        return conversation
    with transaction.atomic():
        assistant = keep_assistant(conversation.workspace_id, id=conversation.assistant_id)
        conversation = lock_conversation(conversation.workspace_id, conversation.id)
        conversation.assistant = assistant
        if conversation.status == "running":
            end_if_cut_off(conversation)
        else:
            open_pause(conversation)
    return conversation


def end_if_cut_off(conversation: Conversation) -> None:
    """End the conversation's turn if its lease has expired. The caller has locked the conversation.

    A run that is locked is skipped, because whoever is ending it waits for the conversation.
    """
    workspace_id = conversation.workspace_id
    playing = exchanges_of(conversation).filter(outcome__isnull=True)
    runs = Run.objects.by_id(workspace_id, list(playing.values_list("run_id", flat=True)))
    expired = runs.filter(lease_until__lt=timezone.now()).select_for_update(skip_locked=True)
    for run in HeldRun.read(expired):
        store_logs(workspace_id, [(run, cut_off(workspace_id, run.id))])
        conversation.status = "idle"
