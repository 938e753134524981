"""Deletes old data. Verdicts, usage, paths and the ledger stay, so no gate or baseline changes."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import transaction
from django.utils import timezone

from assistants.models import Assistant, Version
from releases.draft_cases import draft_cases_of
from runs import histories
from runs.labels.labelling import labelled_runs
from runs.models import Conversation, Exchange, Run, Transcript
from testcases.models import TestCase
from traces.retention import expire_traces
from webhooks.expiry import expire_deliveries
from workspaces.db.bulk import chunks, update_rows
from workspaces.models import IdempotencyKey

EXPIRED = "The transcript has expired."
IDEMPOTENCY_DAYS = 7
_BATCH = 200


def expire() -> Iterator[None]:
    """Expire old data in all workspaces, yielding after each short step to let others write."""
    now = timezone.now()
    Session.objects.filter(expire_date__lt=now).delete()
    used_up = now - timedelta(days=IDEMPOTENCY_DAYS)
    IdempotencyKey.everywhere.filter(created_at__lt=used_up).delete()
    yield from expire_deliveries()
    if settings.RETENTION_DAYS:
        cutoff = now - timedelta(days=settings.RETENTION_DAYS)
        for assistant in list(Assistant.everywhere.all()):
            yield from expire_assistant(assistant, cutoff)
            yield


def expire_assistant(assistant: Assistant, cutoff: datetime) -> Iterator[None]:
    yield from _expire_transcripts(assistant, cutoff)
    yield from _expire_conversations(assistant, cutoff)
    yield from expire_traces(assistant, cutoff)
    yield from histories.delete_unused(assistant.workspace_id, assistant.id)


def _expire_transcripts(assistant: Assistant, cutoff: datetime) -> Iterator[None]:
    workspace_id = assistant.workspace_id
    kept = Transcript.objects.of(workspace_id).filter(assistant=assistant, log__isnull=False)
    old = set(kept.filter(created_at__lt=cutoff).values_list("id", flat=True))
    for batch in chunks(list(old and old - _spared(assistant)), _BATCH):
        ended = Run.objects.by_id(workspace_id, batch).exclude(finished_at=None)
        sources = dict(ended.values_list("id", "source"))
        summaries = Transcript.objects.by_id(workspace_id, sources).exclude(log=None)
        rows = [
            {"id": run_id, "summary": _what_stays(summary, sources[run_id])}
            | {"log": None, "history_id": None, "judged_history_id": None}
            for run_id, summary in summaries.values_list("id", "summary")
        ]
        with transaction.atomic():
            update_rows(Transcript, workspace_id, rows)
            turns = [run_id for run_id, source in sources.items() if source != "test"]
            Run.objects.by_id(workspace_id, turns).update(reason="")
        yield


def _spared(assistant: Assistant) -> set[UUID]:
    """Return the runs that the gate, a version, a label or the Tests tab links to."""
    ours = {"workspace": assistant.workspace_id, "assistant": assistant}
    last_runs = TestCase.everywhere.filter(**ours).values_list("last_run_id", flat=True)
    admitted = Version.everywhere.filter(**ours).values_list("results", flat=True).iterator()
    return {
        *(case.result.run_id for case in draft_cases_of(assistant) if case.result),
        *filter(None, last_runs),
        *labelled_runs(assistant),
        *(UUID(result["run"]) for results in admitted for result in results),
    }


def _what_stays(summary: dict[str, Any], source: str) -> dict[str, Any]:
    """Cut a summary down. A test keeps its reply and checks, and a real user's words never stay."""
    if source != "test":
        summary = {key: summary[key] for key in ("status", "ending", "usage", "timing")}
    return summary | {"warnings": [*summary.get("warnings", ()), EXPIRED]}


def _expire_conversations(assistant: Assistant, cutoff: datetime) -> Iterator[None]:
    conversations = Conversation.objects.of(assistant.workspace_id).filter(assistant=assistant)
    idle = conversations.filter(status="idle", updated_at__lt=cutoff)
    for batch in chunks(list(idle.values_list("id", flat=True)), _BATCH):
        with transaction.atomic():  # A conversation that a turn has just locked is skipped.
            free = idle.filter(id__in=batch).select_for_update(skip_locked=True)
            gone = list(free.values_list("id", flat=True))
            Exchange.objects.of(assistant.workspace_id).filter(conversation__in=gone).delete()
            Conversation.objects.by_id(assistant.workspace_id, gone).delete()
        yield
