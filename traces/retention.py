"""Deletes spans that are no longer waited on, and what is known of old traces."""

from collections.abc import Iterator
from datetime import datetime

from django.utils import timezone

from assistants.models import Assistant
from traces.models import SpanGroup, Trace
from workspaces.db.bulk import chunks

_AT_ONCE = 500


def drop_old_spans() -> bool:
    """Delete some spans whose time is up, and say whether more may be left."""
    old = SpanGroup.everywhere.filter(keep_until__lt=timezone.now())
    ids = list(old.values_list("id", flat=True)[:_AT_ONCE])
    if ids:
        old.filter(id__in=ids).delete()
    return len(ids) == _AT_ONCE


def expire_traces(assistant: Assistant, cutoff: datetime) -> Iterator[None]:
    """Forget the ids and sessions of old traces, yielding after each short step. Runs stay."""
    traces = Trace.objects.of(assistant.workspace_id).filter(assistant=assistant)
    old = {"updated_at__lt": cutoff, "evaluate_at": None}
    for batch in chunks(list(traces.filter(**old).values_list("id", flat=True)), _AT_ONCE):
        Trace.objects.by_id(assistant.workspace_id, batch).filter(**old).delete()
        yield
