"""Takes in an export: redacts its spans, and stores them without the workspace's lock."""

import time
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from uuid import UUID

from django.db import transaction
from django.db.models import Sum
from django.utils.crypto import salted_hmac

from assistants.drafts import draft_of
from assistants.models import Assistant
from engine import limits
from engine.traces.batch import Batch
from engine.traces.redaction import all_redacted
from engine.traces.span import Span
from runs.environment import WorkspaceResources
from runs.production.claims import keep_assistant
from traces.models import NEW, SpanGroup
from traces.settings import spec_for_traces, start_tracing
from traces.stored_spans import span_columns
from workspaces.db.bulk import chunks, execute, inserts
from workspaces.ids import new_id
from workspaces.models import Workspace

_ROWS_AT_ONCE = 1000


def has_backlog(workspace_id: UUID) -> bool:
    """Say whether the workspace has as many spans waiting for a worker as it may."""
    count, size = _waiting(workspace_id, int(time.monotonic()))
    return count >= limits.TRACE_BACKLOG_SPANS or size >= limits.TRACE_BACKLOG_BYTES


@lru_cache(maxsize=1024)
def _waiting(workspace_id: UUID, second: int) -> tuple[int, int]:
    """Add the backlog up once a second, so that a long one does not slow each request."""
    sums = SpanGroup.objects.of(workspace_id).filter(NEW).aggregate(n=Sum("count"), b=Sum("size"))
    return sums["n"] or 0, sums["b"] or 0


def receive(workspace: Workspace, assistant: Assistant, batch: Batch) -> None:
    """Store the batch's spans. Those that are refused are added to its `rejected`."""
    by_trace = defaultdict(list)
    for span in _made_safe(workspace, assistant, batch.spans):
        by_trace[span.trace_id].append(span)
    rows = []
    for trace_id, spans in by_trace.items():
        if (excess := len(spans) - limits.TRACE_SPANS) > 0:
            batch.rejected += excess
            batch.reason = batch.reason or f"A trace may have {limits.TRACE_SPANS:,} spans."
        columns = span_columns(spans[: limits.TRACE_SPANS])
        rows.append({"id": new_id(), "trace_id": trace_id, **columns})
    # If a later step fails, the sender repeats the whole export, and spans count once.
    for some in chunks(rows, _ROWS_AT_ONCE):
        statements = inserts(SpanGroup, workspace.id, some, assistant_id=assistant.id)
        with transaction.atomic():
            keep_assistant(workspace.id, id=assistant.id)
            start_tracing(assistant)
            execute(statements)


def _made_safe(workspace: Workspace, assistant: Assistant, spans: Sequence[Span]) -> list[Span]:
    secrets = list(WorkspaceResources.of(workspace).unsealed.values())
    guards = [*draft_of(assistant).guards.input, *spec_for_traces(assistant).spec.guards.input]
    key = salted_hmac("trace ids", workspace.id.bytes, algorithm="sha256").digest()
    return all_redacted(spans, guards, key=key, secrets=secrets)
