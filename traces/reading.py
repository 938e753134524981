"""Finds an assistant's traces."""

from typing import Annotated, Literal

from django.db.models import QuerySet
from pydantic import Field

from assistants.models import Assistant
from engine.schema.base import Strict
from runs.models import Run
from runs.reading import with_status
from traces.conversations import conversation_id_of
from traces.models import NEW, SpanGroup, Trace


class TraceFilter(Strict):
    status: Literal["running", "passed", "unchecked", "failed", "errored"] | None = None
    trace_id: Annotated[str, Field(pattern="^[0-9a-fA-F]{32}$")] | None = None
    session: Annotated[str, Field(min_length=1, max_length=1000)] | None = None


def traced_runs(assistant: Assistant, wanted: TraceFilter) -> QuerySet[Run]:
    """Select the runs of the traces that match, the last to arrive first."""
    runs = Run.objects.of(assistant.workspace_id).filter(assistant=assistant, source="trace")
    runs = with_status(runs, wanted.status)
    if wanted.trace_id:
        named = Trace.objects.by_key(assistant.workspace_id, trace_id=wanted.trace_id.lower())
        runs = runs.filter(id__in=named.values("id"))
    if wanted.session:
        conversation_id = conversation_id_of(assistant.id, wanted.session, "")
        turns = Trace.objects.of(assistant.workspace_id).filter(conversation_id=conversation_id)
        runs = runs.filter(id__in=turns.values("id"))
    return runs.order_by("-id")


def has_new_spans(assistant: Assistant) -> bool:
    """Say whether spans have been received that no worker has assembled yet."""
    return SpanGroup.objects.of(assistant.workspace_id).filter(NEW, assistant=assistant).exists()
